// Pieces a log together from carved records, in any order and with any repeated.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/log/records.h"

namespace forebay::storage {

// It takes some 50 bytes of memory for each block.
class Inventory {
 public:
  // First: the witness's summary, if there is one, then the records of every file.
  Status NoteSummary(std::string_view summary);
  void NoteLanes(const Entry& entry);
  // Second: every record again. Returns what a rebuilt store should have of it.
  std::vector<Mutation> Keep(Entry entry);

  // Third. The index covers every pending sequence number, so that a missing block can be named.
  Status WriteIndex(const std::function<Status(Mutation)>& write);
  // After WriteIndex: what is pending or a dead letter, yet could not be found whole.
  std::vector<Skip> Missing() const;
  // Whole blocks of lanes of which nothing else is known, not even their source.
  std::int64_t unplaced() const { return unplaced_; }
  const StoreRecord& store() const { return store_; }
  const std::map<LaneId, Lane>& lanes() const { return lanes_; }

 private:
  struct Found {
    Extent extent;
    std::int64_t bytes = 0;
  };

  void Merge(const Lane& lane);
  std::vector<Mutation> KeepBlock(Entry entry);
  Status IndexLane(Lane& lane, const std::function<Status(Mutation)>& write);

  StoreRecord store_;
  LaneId witnessed_below_ = 0;
  std::int64_t unplaced_ = 0;
  std::map<LaneId, Lane> lanes_;
  std::map<LaneId, std::vector<Found>> blocks_;
  std::map<std::pair<LaneId, Sequence>, Skip> letters_listed_;
  std::set<std::pair<LaneId, Sequence>> letters_found_;
  std::vector<Skip> holes_;
  Block block_;
};

}  // namespace forebay::storage
