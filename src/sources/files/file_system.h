// All that the source does with files and folders.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace forebay::files {

// A path in which links are followed only as far as the config has spelled it out.
struct Place {
  std::string path;  // a folder's ends in a slash
  std::size_t root_length = 0;
};

// What the file system says about a file. Its times are only ever compared with each other.
struct Stamp {
  std::uint64_t device = 0;  // it may differ after a remount, so it is not stored
  std::uint64_t inode = 0;
  std::int64_t born_ns = 0;  // 0 if the file system does not say
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;  // also by a rename

  // Only a hint: inodes are reused, and some shares make them up.
  bool SameInode(const Stamp& other) const {
    return inode == other.inode && born_ns == other.born_ns;
  }
  bool SameSizeAndTime(const Stamp& other) const {
    return size == other.size && modified_ns == other.modified_ns;
  }
};

enum class FileType : std::uint8_t { kUnknown, kFile, kFolder, kLink, kOther };

struct Named {
  std::string name;
  FileType type = FileType::kUnknown;
  std::uint64_t inode = 0;
};

struct Found {
  FileType type = FileType::kUnknown;
  Stamp stamp;
};
using FoundEach = std::vector<std::optional<Found>>;

// A regular file, open for reading.
class File {
 public:
  virtual ~File() = default;
  virtual Result<Stamp> Stat() = 0;
  // Fewer than `count` bytes only at the end.
  virtual Result<std::string> Read(std::int64_t offset, std::size_t count) = 0;
  // By a program on this machine. False if that cannot be known.
  virtual bool IsOpenForWriting() = 0;
};

// A call may take for ever, as on a share whose server has gone. NotFound means that there is no
// such thing, and PermissionDenied that a person must act; any other failure may pass. A failure's
// message is only the cause. For one thread.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual Result<std::vector<Named>> List(const Place& folder) = 0;
  // Nothing for a name that has gone.
  virtual Result<FoundEach> Stat(const Place& folder, std::vector<std::string> names) = 0;
  // These two follow links. Nothing for a path that cannot be reached.
  virtual Result<FoundEach> StatPaths(std::vector<std::string> paths) = 0;
  virtual Result<std::string> RealFolder(const std::string& folder) = 0;
  // The folders that this machine is set up to mount something on.
  virtual Result<std::vector<std::string>> MountsOfMachine() = 0;

  // The file must not outlive this.
  virtual Result<std::unique_ptr<File>> Open(const Place& file) = 0;

  virtual Status Remove(const Place& file) = 0;
  // Makes the folders that `to` needs. AlreadyExists if that name is taken.
  virtual Status Move(const Place& from, const Place& to) = 0;
  // Makes a removal or a move from this folder outlast a power cut.
  virtual Status SyncFolder(const Place& folder) = 0;
  virtual Status MayChange(const Place& folder) = 0;
};

}  // namespace forebay::files
