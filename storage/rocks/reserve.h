// Holds back some of the volume's space in two files, because deleting needs room too.
//
// The relay releases the first when the volume is nearly full, so that it can go on draining. The
// program that filled the volume may then take that room as well. So the second is released only
// for an operator's command that frees space, and for a salvage. Thread-safe.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/mutex.h"
#include "storage/log/engine.h"

namespace rocksdb {
class Env;
}

namespace forebay::storage {

inline const std::string kReserveFile = "reserve";
inline const std::string kCommandReserveFile = "reserve-for-commands";

class Reserve {
 public:
  // Each file takes `bytes`.
  Reserve(rocksdb::Env& env, const std::filesystem::path& folder, std::int64_t bytes)
      : env_(env),
        folder_(folder),
        for_relay_{folder / kReserveFile, bytes},
        for_commands_{folder / kCommandReserveFile, bytes} {}

  // Releases the relay's file when the volume is nearly full, and writes both again when it has
  // room. Intake gets no room while they are not in place.
  VolumeRoom Check();
  // The same figures, without touching the files.
  VolumeRoom Room() const;
  // Each releases its file if the volume is nearly full.
  void ReleaseForRelay();
  void ReleaseForCommand();
  std::int64_t FreeBytes() const;

 private:
  struct File {
    std::string path;
    std::int64_t bytes;
  };

  // True if the file is in place, or could be written with `spare` bytes left over.
  bool Hold(const File& file, std::int64_t spare) ABSL_EXCLUSIVE_LOCKS_REQUIRED(files_mutex_);
  void ReleaseBelow(const File& file, std::int64_t free_bytes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(files_mutex_);

  rocksdb::Env& env_;
  const std::string folder_;
  const File for_relay_;
  const File for_commands_;
  Mutex files_mutex_;  // protects the two files, and no field
};

}  // namespace forebay::storage
