// Works out what a log held from its carved records, which come in any order and may repeat.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "storage/log/skips.h"
#include "storage/salvage/carve.h"

namespace forebay::storage {

// It takes about 100 bytes of memory for each block, and 200 for each memo.
class Inventory {
 public:
  using Write = std::function<Status(Mutation)>;

  // `damage` is why the store is being rebuilt, and so why a block is missing if one is.
  explicit Inventory(Damage damage) : damage_(damage) {}

  // First: the witness's summary, if there is one, then the records of every file.
  Status NoteSummary(std::string_view summary);
  void NoteLanes(const Entry& entry);
  // Write-ahead files must come oldest first. Any record but a memo is ignored.
  void NoteMemo(Carved found);
  void NoteUnreadableEnd() { end_is_unreadable_ = true; }
  bool written_by_newer_version() const { return newest_version_ > kFormatVersion; }

  // Second: every record again. Returns what a rebuilt store should have of it.
  std::vector<Mutation> Keep(Entry entry);

  // Third: writes the index, the loss records and the memos, and deletes what later records
  // replaced. The index covers every pending sequence number, so that a missing block can be named.
  Status Finish(const Write& write);
  // After Finish: what is pending or a dead letter, yet could not be found whole.
  const std::vector<Skip>& missing() const { return missing_; }
  // Whole blocks of lanes of which nothing else is known, not even their source.
  std::int64_t unplaced() const { return unplaced_; }
  const StoreRecord& store() const { return store_; }
  const std::map<LaneId, Lane>& lanes() const { return lanes_; }

 private:
  struct FoundBlock {
    Extent extent;
    std::int64_t bytes = 0;
    std::int64_t last_received_at_us = 0;
  };
  struct FoundLetters {
    Skip span;  // from the first letter to the last
    std::size_t listed = 0;
    std::size_t with_events = 0;
  };

  void Merge(const Lane& lane);
  std::vector<Mutation> KeepBlock(Entry entry);
  std::vector<Mutation> KeepLetters(const Entry& entry);
  void NoteLosses(const Entry& entry);
  Status IndexLane(Lane& lane, const Write& write);
  Status FinishLetters(const Write& write);

  const Damage damage_;
  bool end_is_unreadable_ = false;
  StoreRecord store_;
  std::uint32_t newest_version_ = 0;
  LaneId witnessed_below_ = 0;
  std::int64_t unplaced_ = 0;
  std::map<LaneId, Lane> lanes_;
  std::map<LaneId, std::map<Sequence, FoundBlock>> blocks_;         // by their keys
  std::map<std::pair<LaneId, Sequence>, FoundLetters> letters_;     // likewise
  std::map<std::tuple<LaneId, Sequence, SkipCause>, Skip> losses_;  // by their first numbers
  std::map<std::string, Carved> memos_;                             // the last write to each key
  std::vector<Skip> missing_;
  Block block_;
};

}  // namespace forebay::storage
