#include "relay/delivery/change_reducer.h"

#include <set>

#include "relay/delivery/reducer_state.h"
#include "relay/reduce/change_filter.h"

namespace forebay::relay {
namespace {

// Each slot has a memo, which changes when a row is sent. Every sample changes its series' latest
// time, so those times are kept apart, a page of slots to a memo. Each intake lane has a memo that
// says how far it has been judged.
enum MemoKind : std::uint8_t { kOfSlot, kOfPage, kOfLane, kMemoKinds };
std::uint64_t NumberOf(MemoKind kind, std::uint64_t index) { return index * kMemoKinds + kind; }
constexpr std::size_t kSlotsInAPage = 64;

std::string EncodeSeries(const SeriesState& state) {
  std::string bytes;
  PutText(state.series, bytes);
  PutText(state.quality, bytes);
  for (const std::int64_t number :
       {state.time_us, state.arrived_us, state.late_since_us, state.id.sequence, state.id.record})
    PutSigned(number, bytes);
  for (const std::uint64_t number : {std::uint64_t{state.is_certain}, state.lane, state.partition,
                                     std::uint64_t{state.values.size()}})
    PutNumber(number, bytes);
  for (const Cell& cell : state.values) PutCell(cell, bytes);
  return bytes;
}

// It leaves `latest_us` as it is.
void DecodeSeries(ByteReader& in, SeriesState& state) {
  state.series = in.Text();
  state.quality = in.Text();
  for (std::int64_t* number : {&state.time_us, &state.arrived_us, &state.late_since_us,
                               &state.id.sequence, &state.id.record})
    *number = in.Signed();
  state.is_certain = in.Number() != 0;
  state.lane = in.Number();
  state.partition = in.Number();
  state.values.resize(in.Count());
  for (Cell& cell : state.values) cell = TakeCell(in);
  if (!in.ok()) state = {};
}

// Neighbours often have nearly the same time. The differences may wrap around.
std::string EncodePage(std::span<const SeriesState> page) {
  std::string bytes;
  std::uint64_t before = 0;
  for (const SeriesState& state : page) {
    const auto latest = static_cast<std::uint64_t>(state.latest_us);
    PutSigned(static_cast<std::int64_t>(latest - std::exchange(before, latest)), bytes);
  }
  return bytes;
}

class ChangeReducer final : public Reducer {
 public:
  ChangeReducer(const Context& context, const config::Source& to, Scheduler& scheduler,
                RowEncoder& encoder)
      : context_(context),
        destination_(to.full_name()),
        max_series_(to.rows.reducing->max_series),
        memos_(context, to),
        scheduler_(scheduler),
        encoder_(encoder),
        filter_(*to.rows.reducing) {}

  Result<Prepared> Prepare() override {
    if (!loaded_) RETURN_IF_ERROR(Load());
    // A drop has moved the cursor, perhaps past rows that reached the table and were not
    // acknowledged.
    for (const auto& [id, progress] : scheduler_.lanes()) {
      if (!progress.lane.is_intake()) continue;
      const Sequence cursor = progress.at_cursor.settled.through;
      Sequence& judged = judged_.try_emplace(id, progress.lane.start).first->second;
      if (std::exchange(judged, cursor) != cursor) DoubtAll();
    }
    return Prepared();
  }

  bool has_room() const override { return unsettled_.has_room(); }

  bool Admits(const LaneProgress& lane, RowId row) override {
    has_sample_ = !lane.lane.replay.in_full && encoder_.Read(row.record, sample_).ok();
    return !has_sample_ || lane.rows_ahead.contains(row) ||
           !filter_.LeavesOut(sample_, lane.lane, {row.sequence, row.record});
  }

  void OnTaken(const LaneProgress& lane, RowId row) override {
    if (has_sample_ && !filter_.OnSent(sample_, lane.lane, {row.sequence, row.record}))
      CountUnreduced(context_, destination_);
  }

  void OnGap(LaneProgress& /*lane*/, Gap /*gap*/) override { filter_.DoubtAll(); }
  void OnEventEnd() override { unsettled_.OnEventEnd(filter_.changes()); }
  void OnPassageEnd(bool extends) override {
    unsettled_.OnPassageEnd(filter_.TakeChanges(), extends);
  }

  StateChanges Settle(const Passage& passage) override {
    auto [changes, of_whole_events] = unsettled_.TakeOldest();
    const auto left_out =
        std::ranges::count_if(changes, [](const auto& one) { return !one.whole; });
    context_.shared.Count(destination_,
                          [=](SourceCounters& counters) { counters.left_out += left_out; });
    Apply(std::span(changes).first(of_whole_events.value_or(0)));
    StateChanges stored = of_whole_events ? TakeUnstored() : StateChanges();
    Apply(std::span(changes).subspan(of_whole_events.value_or(0)));
    if (const auto judged = judged_.find(passage.lane); judged != judged_.end()) {
      std::string through;
      PutSigned(judged->second = passage.through, through);
      if (of_whole_events) stored.push_back(memos_.Put(NumberOf(kOfLane, passage.lane), through));
    }
    std::erase_if(judged_, [&](const auto& lane) {
      const bool is_finished = scheduler_.Find(lane.first) == nullptr;
      if (is_finished) stored.push_back(memos_.Delete(NumberOf(kOfLane, lane.first)));
      return is_finished;
    });
    return stored;
  }

  void Rewind() override {
    if (!std::exchange(unsettled_, {}).empty()) filter_.Reset(settled_);
  }

 private:
  SeriesState& Slot(std::size_t slot) {
    if (slot >= settled_.size()) settled_.resize(slot + 1);
    return settled_[slot];
  }

  void DoubtAll() {
    filter_.DoubtAll();
    for (std::size_t slot = 0; slot < settled_.size(); ++slot) {
      if (std::exchange(settled_[slot].is_certain, false)) unstored_slots_.insert(slot);
    }
  }

  Status Load() {
    RETURN_IF_ERROR(memos_.Load([this](std::uint64_t number, ByteReader& value) {
      const std::uint64_t index = number / kMemoKinds;
      if (number == NumberOf(kOfLane, index)) judged_[index] = value.Signed();
      if (number == NumberOf(kOfSlot, index) && index < max_series_)
        DecodeSeries(value, Slot(index));
      if (number != NumberOf(kOfPage, index)) return;
      std::uint64_t latest = 0;
      for (std::size_t slot = index * kSlotsInAPage; slot < max_series_ && !value.rest().empty();
           ++slot)
        Slot(slot).latest_us = static_cast<std::int64_t>(latest += value.Signed());
    }));
    filter_.Reset(settled_);
    loaded_ = true;
    return Ok();
  }

  void Apply(std::span<SeriesChange> changes) {
    for (auto& [slot, latest_us, whole] : changes) {
      if (std::exchange(Slot(slot).latest_us, latest_us) != latest_us)
        unstored_pages_.insert(slot / kSlotsInAPage);
      if (!whole) continue;
      Slot(slot) = std::move(*whole);
      unstored_slots_.insert(slot);
    }
  }

  StateChanges TakeUnstored() {
    StateChanges changes;
    for (const std::size_t slot : std::exchange(unstored_slots_, {}))
      changes.push_back(memos_.Put(NumberOf(kOfSlot, slot), EncodeSeries(settled_[slot])));
    for (const std::size_t page : std::exchange(unstored_pages_, {})) {
      const auto rest = std::span(settled_).subspan(page * kSlotsInAPage);
      changes.push_back(memos_.Put(NumberOf(kOfPage, page),
                                   EncodePage(rest.first(std::min(rest.size(), kSlotsInAPage)))));
    }
    return changes;
  }

  const Context context_;
  const std::string destination_;
  const std::size_t max_series_;
  const ReducerMemos memos_;
  Scheduler& scheduler_;
  RowEncoder& encoder_;

  ChangeFilter filter_;  // as of the last record that was read
  PassageChanges<SeriesChange> unsettled_;
  std::vector<SeriesState> settled_;
  std::set<std::size_t> unstored_slots_;
  std::set<std::size_t> unstored_pages_;
  bool loaded_ = false;
  std::map<LaneId, Sequence> judged_;
  Sample sample_;
  bool has_sample_ = false;
};

}  // namespace

std::unique_ptr<Reducer> MakeChangeReducer(const Context& context, const config::Source& to,
                                           Scheduler& scheduler, RowEncoder& encoder) {
  return std::make_unique<ChangeReducer>(context, to, scheduler, encoder);
}

}  // namespace forebay::relay
