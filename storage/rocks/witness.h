// A second record of how many commits have been synced, kept outside RocksDB, which cannot tell
// damage to its last record from a torn write. Two files take turns, so that one is always whole.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace rocksdb {
class Env;
class RandomRWFile;
}  // namespace rocksdb

namespace forebay::storage {

struct WitnessRecord {
  std::uint64_t commits = 0;
  std::string summary;
};

// Not thread-safe.
class Witness {
 public:
  // Reads both files, and writes nothing.
  Witness(rocksdb::Env& env, std::filesystem::path folder);
  ~Witness();

  // As read at the start, from the newest file that is whole.
  const std::optional<WitnessRecord>& latest() const { return latest_; }
  int files_found() const { return found_; }
  int files_whole() const { return (whole_[0] ? 1 : 0) + (whole_[1] ? 1 : 0); }

  // Makes both files whole and durable. Call it before Record.
  Status OpenForWriting();
  // Writes only the pages that differ from what the file has. Without `sync`, a power cut may leave
  // the last synced record instead.
  Status Record(std::uint64_t commits, std::string_view summary, bool sync);

 private:
  std::string Path(std::size_t slot) const;

  rocksdb::Env& env_;
  const std::filesystem::path folder_;
  std::optional<WitnessRecord> latest_;
  int found_ = 0;
  std::array<bool, 2> whole_{};
  std::array<std::string, 2> contents_;
  std::array<std::uint64_t, 2> may_shrink_at_{};  // a number of commits
  std::array<std::unique_ptr<rocksdb::RandomRWFile>, 2> files_;
  std::size_t next_ = 0;  // the other holds the last synced record
};

}  // namespace forebay::storage
