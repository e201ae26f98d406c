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

#include "base/status.h"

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

enum class Sync {
  kNo,
  kButWitness,  // damage to this write may go unnoticed if a power cut follows it closely
  kYes,
};

// Damage to what holds the store together, which only Salvage mends. DataLoss, by contrast, is
// confined to the one value that was read.
inline Status StoreDamage(std::string_view what) {
  return Fail(Code::kInternal, "the log is damaged: {}", what);
}
inline bool IsStoreDamage(const Status& status) {
  return status.code() == Code::kInternal &&
         Message(status).find("the log is damaged") != std::string::npos;
}

// Thread-safe, with one writer at a time. A value that Get returns may be damaged.
class Engine {
 public:
  virtual ~Engine() = default;

  // Applies all of `batch` or none. With a sync, this and every earlier write survive a power cut,
  // and `summary` is kept apart from the rest, for Salvage. After a failure, what is on disk is
  // unknown and no write may follow until Recover has succeeded.
  virtual Status Write(std::span<const Mutation> batch, Sync sync, std::string_view summary) = 0;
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
  // How much of the volume's free space intake may use. Call it often: it tends the reserve.
  virtual std::int64_t Spare() = 0;
  // Checks the engine's own files. Slow.
  virtual Status Verify() = 0;
};

}  // namespace forebay::storage
