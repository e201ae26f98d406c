// Keeps two processes from using one log folder at once. The kernel lets go when a process dies.
#pragma once

#include <chrono>
#include <filesystem>

#include "base/descriptor.h"
#include "base/status.h"

namespace forebay::storage {

// With its parents, durably, and private to its owner. One that exists is left as it is.
Status CreateFolder(const std::filesystem::path& path);

class FolderLock {
 public:
  enum class User {
    kRelay,   // creates the folder; refuses a second relay at once, waits for commands
    kWriter,  // a command that changes a stopped log
    kReader,  // shares with other readers, and creates nothing
  };

  // Aborted if the folder is still in use after `patience`; AlreadyExists for a second relay.
  static Result<FolderLock> Take(const std::filesystem::path& folder, User user,
                                 std::chrono::milliseconds patience);

 private:
  Descriptor relay_;
  Descriptor folder_;
};

}  // namespace forebay::storage
