// What `on_change` knows as of the cursor, in memory and in the log. For one thread.
//
// The log has it as a journal: each memo holds what has changed since the one before. Once the
// journal is much longer than the state, new memos with all of the state replace it.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "relay/delivery/reducer_state.h"
#include "relay/reduce/change_filter.h"

namespace forebay::relay {

class SeriesStore {
 public:
  SeriesStore(const Context& context, const config::Source& to)
      : memos_(context, to), max_series_(to.rows.reducing->max_series) {}

  Status Load();
  const std::vector<SeriesState>& slots() const { return slots_; }
  // How far each intake lane has been judged.
  std::map<storage::LaneId, storage::Sequence>& judged() { return judged_; }

  void Apply(std::span<SeriesChange> changes);
  // As in ChangeFilter.
  void DoubtAll();
  // What the log must store in order to have all changes so far, and how far `lane` is judged.
  StateChanges TakeUnstored(storage::LaneId lane);

 private:
  enum class Unstored : std::uint8_t { kNothing, kLatestTime, kWhole };

  void Note(std::uint32_t slot, Unstored what);
  // False if it is damaged.
  bool Decode(std::string_view memo);
  void Encode(std::span<const std::uint32_t> slots,
              const std::map<storage::LaneId, storage::Sequence>& judged, StateChanges& changes);

  const ReducerMemos memos_;
  const std::size_t max_series_;
  std::vector<SeriesState> slots_;
  std::map<storage::LaneId, storage::Sequence> judged_;
  std::vector<Unstored> unstored_;  // for each slot
  std::vector<std::uint32_t> unstored_slots_;

  std::vector<std::uint64_t> journal_;  // the numbers of its memos, in order
  std::uint64_t next_number_ = 0;
  std::size_t journal_bytes_ = 0;
  std::size_t bytes_when_rewritten_ = 0;
  bool must_rewrite_ = false;
};

}  // namespace forebay::relay
