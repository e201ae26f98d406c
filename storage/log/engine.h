// The ordered key-value store under the log. Keys live in named spaces, which share no data file:
// that is why one stalled source cannot pin the disk space of another.
#pragma once

#include <algorithm>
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
  struct Space {
    std::int64_t bytes = 0;
    std::int64_t index_bytes = 0;  // the part of `bytes` that compacting the space rewrites
  };
  std::int64_t total = 0;            // every file of the store
  std::int64_t unflushed_bytes = 0;  // the part of `total` that any Compact frees
  std::map<std::string, Space> spaces;
};

// What may still be used of the volume. Either can be negative.
struct VolumeRoom {
  std::int64_t for_intake = 0;
  std::int64_t for_delivery = 0;  // larger, since delivery has to write before it frees anything
};

// The part of the log's cap that intake leaves free, since deleting and compacting need room too.
inline std::int64_t Headroom(std::int64_t max_size) {
  return std::min(max_size / 4, std::int64_t{512} << 20);
}

enum class Sync {
  kNo,
  kYes,          // one sync, after which the write survives a power cut
  kWithWitness,  // a second sync makes the summary durable too
};

// Harm to what holds the store together, which only Salvage repairs. A DataLoss status, by
// contrast, concerns only the one value that was read.
enum class Damage { kCorruption, kDeletedFiles };
Status StoreDamage(std::string_view what, Damage damage = Damage::kCorruption);
// Marks an existing failure as store damage.
Status AsStoreDamage(Status status, Damage damage);
std::optional<Damage> DamageOf(const Status& status);
inline bool IsStoreDamage(const Status& status) { return DamageOf(status).has_value(); }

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
  // False if it could only be opened for reading. Recover tries again.
  virtual bool Writable() = 0;

  virtual Result<std::optional<std::string>> Get(const std::string& space,
                                                 const std::string& key) = 0;
  // The first `limit` entries of `range`, in key order.
  virtual Result<std::vector<Entry>> Scan(const std::string& space, const KeyRange& range,
                                          std::size_t limit) = 0;
  virtual std::vector<std::string> Spaces() = 0;

  // Gives the room of deleted keys in `spaces` back to the file system. Slow.
  virtual Status Compact(const std::vector<std::string>& spaces) = 0;
  // Removes a space that has no key. It counts as a write.
  virtual Status Remove(const std::string& space) = 0;
  virtual DiskUsage Measure() = 0;
  // Call it often: it also releases the reserve when the volume is full, and takes it again later.
  virtual VolumeRoom CheckVolume() = 0;
  // On a full volume, releases the room that is held back for an operator's commands.
  virtual void ReleaseCommandReserve() = 0;
  // Fails with store damage if another program has deleted files that are needed. Quick.
  virtual Status CheckFiles() = 0;
  // Checks the checksums of the engine's own files. Slow.
  virtual Status Verify() = 0;
};

}  // namespace forebay::storage
