#include "relay/delivery/window_reducer.h"

#include "base/crypto.h"
#include "relay/delivery/window_marks.h"
#include "relay/delivery/window_reader.h"
#include "relay/space/space_manager.h"

namespace forebay::relay {
namespace {

using PlanEntry = WindowPlan::Entry;

// Of all lanes together, and the least for each.
constexpr std::size_t kSpareWindows = 20'000;
constexpr std::size_t kLeastSpareWindows = 2'000;
// Each closing costs a sync.
constexpr Duration kBetweenClosings = 500ms;
constexpr Duration kLookForCommitEvery = 10ms;

// Each of its records is a window of its own. A copy may begin or end inside a window that has
// gone, and the view cannot add up two rows that share only some of their samples.
bool GoesUnplanned(const storage::Lane& lane) {
  return !lane.is_intake() && lane.purpose != storage::Purpose::kRefetch;
}

class WindowReducer final : public Reducer {
 public:
  WindowReducer(const Context& context, const config::Source& to, Scheduler& scheduler,
                SharedReader& reader, RowEncoder& encoder)
      : context_(context),
        source_(to.name),
        destination_(to.full_name()),
        numbering_(static_cast<std::int32_t>(Digest(context.log.id()) >> 33)),
        rules_(*to.rows.reducing->window),
        max_series_(to.rows.reducing->max_series),
        goes_by_arrival_(to.rows.reducing->time.empty()),
        scheduler_(scheduler),
        encoder_(encoder),
        reader_(context, destination_, reader, encoder),
        marks_(context, to) {}

  Result<Prepared> Prepare() override {
    if (!loaded_) RETURN_IF_ERROR(marks_.Load());
    loaded_ = true;
    ForgetFinishedLanes();
    Prepared prepared;
    for (auto& [id, progress] : scheduler_.lanes()) {
      if (!GoesUnplanned(progress.lane)) Advance(progress, lanes_[id], prepared);
    }
    CloseIfShortOfRoom(prepared);
    needs_preparing_ = false;
    return prepared;
  }

  bool needs_preparing() const override { return needs_preparing_; }

  bool has_room() const override { return unsettled_.has_room(); }

  Outlook Foresee(const LaneProgress& lane, Sequence event) const override {
    const WindowPlan* plan = PlanOf(lane);
    if (plan == nullptr) return Outlook::kUnknown;
    return plan->RowFrom({event}) == nullptr ? Outlook::kNoRow : Outlook::kSomeRow;
  }

  Sequence SkipRowless(const LaneProgress& lane, Sequence after) const override {
    const WindowPlan* plan = PlanOf(lane);
    const PlanEntry* next = plan == nullptr ? nullptr : plan->NextRow({after + 1});
    return next == nullptr ? after : next->first.sequence - 1;
  }

  bool Admits(const LaneProgress& lane, RowId row) override {
    return GoesUnplanned(lane.lane) || EntryOf(lane, row) != nullptr;
  }

  bool MayGoOutOfTurn(const LaneProgress& lane, RowId row) const override {
    return GoesUnplanned(lane.lane) || (PlaceBefore({row.sequence, row.record}) < lane.planned &&
                                        EntryOf(lane, row) != nullptr);
  }

  Status Add(const LaneProgress& lane, RowId row, BatchWriter& batch) override {
    const PlanEntry* entry = EntryOf(lane, row);
    if (entry != nullptr && entry->kind == PlanEntry::Kind::kWindow)
      return AddWindow(entry->row, row, batch);
    RETURN_IF_ERROR(encoder_.Read(row.record, sample_));
    WindowRow alone = WindowRow::Around(sample_, Micros(rules_.every));
    alone.Add(sample_, {row.sequence, row.record});
    alone.was_left_over = entry != nullptr ? entry->kind == PlanEntry::Kind::kLeftOver
                                           : lane.lane.purpose == storage::Purpose::kRetry;
    return AddWindow(alone, row, batch);
  }

  void OnTaken(const LaneProgress& lane, RowId row) override {
    const PlanEntry* entry = EntryOf(lane, row);
    if (entry == nullptr || entry->row.samples < 2) return;
    taken_.push_back(
        {WindowPlan::MarkOf(entry->row, WindowMark::Kind::kAcked), entry->row.samples});
  }

  bool Dissolve(LaneProgress& lane, RowId row) override {
    const PlanEntry* entry = EntryOf(lane, row);
    if (entry == nullptr || entry->row.samples < 2) return false;
    const WindowMark mark = WindowPlan::MarkOf(entry->row, WindowMark::Kind::kDissolved);
    StoreMarks(lane.lane.id, std::span(&mark, 1));
    Outdate(lane);
    return true;
  }

  // The plan may have rows in what is lost, and their other samples need new ones.
  void OnGap(LaneProgress& lane, Gap gap) override {
    if (gap == Gap::kLost && !GoesUnplanned(lane.lane)) Outdate(lane);
  }
  void OnEventEnd() override { unsettled_.OnEventEnd(taken_.size()); }
  void OnPassageEnd(bool extends) override {
    unsettled_.OnPassageEnd(std::exchange(taken_, {}), extends);
  }

  StateChanges Settle(const Passage& passage) override {
    const auto [taken, of_whole_events] = unsettled_.TakeOldest();
    StateChanges changes;
    const auto found = lanes_.find(passage.lane);
    if (found == lanes_.end()) return changes;
    Lane& lane = found->second;
    std::int64_t left_out = 0;
    const std::size_t earlier = lane.acked_in_event.size();
    for (const auto& [mark, samples] : taken) {
      lane.acked_in_event.push_back(mark);
      left_out += samples - 1;
    }
    context_.shared.Count(destination_,
                          [=](SourceCounters& counters) { counters.left_out += left_out; });
    if (of_whole_events) {
      const auto end =
          lane.acked_in_event.begin() + static_cast<std::ptrdiff_t>(earlier + *of_whole_events);
      std::vector<WindowMark> reaching_further;
      std::copy_if(lane.acked_in_event.begin(), end, std::back_inserter(reaching_further),
                   [&](const WindowMark& mark) { return mark.last.sequence > passage.through; });
      lane.acked_in_event.erase(lane.acked_in_event.begin(), end);
      marks_.Add(passage.lane, reaching_further, changes);
    }
    marks_.DropThrough(passage.lane, passage.through, changes);
    lane.settled = EndOf(passage);
    if (lane.plan) lane.plan->windows.DropBefore(RecordAfter(lane.settled));
    return changes;
  }

  void Rewind() override { unsettled_ = {}; }

 private:
  struct Lane {
    std::optional<LanePlan> plan;
    Place settled;
    std::int64_t times_revision = 0;
    std::vector<WindowMark> acked_in_event;  // they are stored once the cursor has passed it
    std::uint64_t last_commit = 0;           // of its marks
    std::deque<std::pair<std::uint64_t, Place>> closed;  // how far, once each commit is done
    Instant next_closing;
    Sequence counted = storage::kBeforeFirst;
  };
  struct Taken {
    WindowMark mark;
    std::int64_t samples = 0;
  };

  const WindowPlan* PlanOf(const LaneProgress& progress) const {
    const auto lane = lanes_.find(progress.lane.id);
    return lane == lanes_.end() || !lane->second.plan ? nullptr : &lane->second.plan->windows;
  }
  const PlanEntry* EntryOf(const LaneProgress& lane, RowId row) const {
    const WindowPlan* plan = PlanOf(lane);
    return plan == nullptr ? nullptr : plan->RowAt({row.sequence, row.record});
  }

  Status AddWindow(const WindowRow& window, RowId row, BatchWriter& batch) {
    encoder_.SetWindow(window, numbering_);
    return batch.Add(row.record);
  }

  void Outdate(LaneProgress& progress) {
    lanes_[progress.lane.id].plan.reset();
    progress.horizon = progress.planned = {};
    needs_preparing_ = true;
  }

  std::uint64_t Stage(StateChanges changes, storage::Sync sync) const {
    return context_.log.Stage([&](storage::Change& change) {
      for (storage::Mutation& mutation : changes) change.Write(std::move(mutation), sync);
    });
  }

  void StoreMarks(LaneId lane, std::span<const WindowMark> marks) {
    StateChanges changes;
    marks_.Add(lane, marks, changes);
    if (!changes.empty()) lanes_[lane].last_commit = Stage(std::move(changes), storage::Sync::kYes);
  }

  void ForgetFinishedLanes() {
    std::erase_if(lanes_, [this](const auto& lane) { return !scheduler_.Find(lane.first); });
    StateChanges changes;
    for (const LaneId lane : marks_.lanes()) {
      if (!lanes_.contains(lane) && !context_.log.FindStaged(lane))
        marks_.DropThrough(lane, storage::kLastPossible, changes);
    }
    if (!changes.empty()) Stage(std::move(changes), storage::Sync::kNo);
  }

  // False while rows of the last plan are in flight: the new one might put a row behind them.
  bool Replan(LaneProgress& progress, Lane& lane) {
    Outdate(progress);
    const Place from = progress.at_cursor.settled;
    if (progress.at_cursor.sent != from) return false;
    std::vector<WindowMark> marks = marks_.Of(progress.lane.id);
    marks.insert(marks.end(), lane.acked_in_event.begin(), lane.acked_in_event.end());
    // A salvage may have cut the lane short.
    std::erase_if(marks, [&](const WindowMark& mark) {
      return mark.last.sequence > progress.lane.durable.sequence;
    });
    lane.plan.emplace(LanePlan{WindowPlan(rules_, marks), from});
    // A row of the new plan may have more samples than the one that went ahead in its place.
    progress.rows_ahead.clear();
    lane.settled = from;
    lane.times_revision = progress.lane.times.revision;
    lane.closed.clear();
    return true;
  }

  WindowReader::Room RoomFor(const Lane& own) const {
    std::size_t others = 0;
    for (const auto& [id, lane] : lanes_)
      others += lane.plan && &lane != &own ? lane.plan->windows.series() : 0;
    return {std::max(kLeastSpareWindows, kSpareWindows / lanes_.size()),
            max_series_ - std::min(others, max_series_)};
  }

  // The events of an open window cannot leave the log.
  void CloseIfShortOfRoom(Prepared& prepared) {
    closed_for_room_ &=
        scheduler_.Unsent() > 0 ||
        std::ranges::any_of(lanes_, [](const auto& lane) { return !lane.second.closed.empty(); });
    prepared.is_full |= closed_for_room_;
    if (scheduler_.received_bytes() < check_room_at_bytes_) return;
    std::vector<WindowPlan*> plans;
    std::int64_t bytes = 0;
    bool has_read_all = true;
    for (auto& [id, lane] : lanes_) {
      const storage::Lane& stored = scheduler_.Find(id)->lane;
      const bool is_read = lane.plan && lane.plan->read.through >= stored.durable.sequence;
      has_read_all &= is_read;
      const std::optional<RecordId> open = is_read ? lane.plan->windows.first_open() : std::nullopt;
      if (!open) continue;
      plans.push_back(&lane.plan->windows);
      bytes +=
          context_.log.reader().Past(stored, open->sequence - 1).value_or(storage::Backlog()).bytes;
    }
    if (has_read_all && !plans.empty())
      check_room_at_bytes_ = scheduler_.received_bytes() + context_.space.options().max_size / 1024;
    if (plans.empty() || !context_.space.TakesHalfTheRoom(source_, bytes)) return;
    for (WindowPlan* plan : plans) plan->CloseAll();
    closed_for_room_ = true;
    prepared.again_at = context_.clock.Now();
  }

  void Advance(LaneProgress& progress, Lane& lane, Prepared& prepared) {
    using Stop = WindowReader::Stop;
    // A drop moves the cursor, and a correction of the clock moves samples to other windows.
    const bool is_outdated =
        !lane.plan || lane.settled != progress.at_cursor.settled ||
        (goes_by_arrival_ && lane.times_revision != progress.lane.times.revision);
    if (is_outdated && !Replan(progress, lane)) return;
    LanePlan& plan = *lane.plan;
    const WindowReader::Room room = RoomFor(lane);
    const Stop stop = reader_.Read(progress, plan, room, lane.counted);
    const Instant now = context_.clock.Now();
    // While there is more to read, a window that looks quiet may not be.
    const bool may_close = stop == Stop::kAtTheEnd && now >= lane.next_closing;
    if (may_close && now >= plan.windows.next_closing()) lane.next_closing = now + kBetweenClosings;
    plan.windows.Close(RecordAfter(plan.read), may_close ? now : Instant::min(), room.spare);
    StoreMarks(progress.lane.id, plan.windows.TakeMarks());
    MoveHorizon(progress, lane);

    Instant again_at = lane.closed.empty() ? kNever : now + kLookForCommitEvery;
    if (stop == Stop::kHasMore) again_at = now;
    if (stop == Stop::kMustWait) again_at = std::min(again_at, now + 1s);
    if (stop == Stop::kAtTheEnd)
      again_at = std::min(again_at, std::max(lane.next_closing, plan.windows.next_closing()));
    prepared.again_at = std::min(prepared.again_at, again_at);
    prepared.is_full |= stop == Stop::kFull;
  }

  void MoveHorizon(LaneProgress& progress, Lane& lane) const {
    const LanePlan& plan = *lane.plan;
    if (!lane.closed.empty() && lane.closed.back().first == lane.last_commit)
      lane.closed.pop_back();
    lane.closed.emplace_back(
        lane.last_commit, PlaceBefore(plan.windows.first_open().value_or(RecordAfter(plan.read))));
    for (const std::uint64_t done = context_.log.last_commit();
         !lane.closed.empty() && lane.closed.front().first <= done; lane.closed.pop_front())
      progress.horizon = progress.planned = lane.closed.front().second;
    if (plan.unreadable_through && progress.planned == plan.read)
      progress.horizon = {*plan.unreadable_through};
  }

  const Context context_;
  const std::string source_;
  const std::string destination_;
  const std::int32_t numbering_;
  const config::Window rules_;
  const std::size_t max_series_;
  const bool goes_by_arrival_;
  Scheduler& scheduler_;
  RowEncoder& encoder_;
  WindowReader reader_;
  WindowMarks marks_;

  bool loaded_ = false;
  bool needs_preparing_ = false;
  std::int64_t check_room_at_bytes_ = 0;  // of the scheduler's running total
  bool closed_for_room_ = false;          // and those rows have yet to go
  std::map<LaneId, Lane> lanes_;
  std::vector<Taken> taken_;  // of the passage that is being built
  PassageChanges<Taken> unsettled_;
  Sample sample_;
};

}  // namespace

std::unique_ptr<Reducer> MakeWindowReducer(const Context& context, const config::Source& to,
                                           Scheduler& scheduler, SharedReader& reader,
                                           RowEncoder& encoder) {
  return std::make_unique<WindowReducer>(context, to, scheduler, reader, encoder);
}

}  // namespace forebay::relay
