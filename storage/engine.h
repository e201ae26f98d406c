// The ordered key-value store under the log. Keys live in named spaces, which share no data file:
// that is why one stalled source cannot pin the disk space of another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/status.h"

namespace forebay::storage {

struct Mutation {
  enum class Kind { kPut, kDelete, kDeleteRange };
  Kind kind;
  std::string space;
  std::string key;
  std::string value;  // for kDeleteRange, the first key to keep
};

struct KeyRange {
  std::string from;
  std::string until;  // exclusive
};

struct Entry {
  std::string key;
  std::string value;
};

struct DiskUsage {
  std::int64_t total = 0;  // every file of the store
  std::map<std::string, std::int64_t> by_space;
};

enum class Sync { kNo, kYes };

// Thread-safe. A read that meets damage fails with DataLoss.
class Engine {
 public:
  virtual ~Engine() = default;

  // Applies all of `batch` or none. With Sync::kYes, this and every earlier write survive a power
  // cut. After a failure, what is on disk is unknown and no write succeeds until Recover has.
  virtual Status Write(std::span<const Mutation> batch, Sync sync) = 0;
  // Starts again from what is on disk. Writes since the last successful sync may be gone.
  virtual Status Recover() = 0;

  virtual Result<std::optional<std::string>> Get(const std::string& space,
                                                 const std::string& key) = 0;
  // The first `limit` entries of `range`, in key order.
  virtual Result<std::vector<Entry>> Scan(const std::string& space, const KeyRange& range,
                                          std::size_t limit) = 0;
  virtual std::vector<std::string> Spaces() = 0;

  // Gives the room of deleted keys in `spaces` back to the file system. Slow.
  virtual Status Reclaim(const std::vector<std::string>& spaces) = 0;
  virtual DiskUsage Measure() = 0;
};

}  // namespace forebay::storage
