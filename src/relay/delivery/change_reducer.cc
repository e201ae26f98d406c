#include "relay/delivery/change_reducer.h"

#include "relay/delivery/series_store.h"

namespace forebay::relay {
namespace {

class ChangeReducer final : public Reducer {
 public:
  ChangeReducer(const Context& context, const config::Source& to, Scheduler& scheduler,
                RowEncoder& encoder)
      : context_(context),
        destination_(to.full_name()),
        scheduler_(scheduler),
        encoder_(encoder),
        filter_(*to.rows.reducing),
        settled_(context, to) {}

  Result<Prepared> Prepare() override {
    if (!loaded_) {
      RETURN_IF_ERROR(settled_.Load());
      filter_.Reset(settled_.slots());
      loaded_ = true;
    }
    std::erase_if(settled_.judged(),
                  [this](const auto& lane) { return !scheduler_.Find(lane.first); });
    for (const auto& [id, progress] : scheduler_.lanes()) {
      if (!progress.lane.is_intake()) continue;
      const Sequence cursor = progress.at_cursor.settled.through;
      Sequence& judged = settled_.judged().try_emplace(id, progress.lane.start).first->second;
      if (std::exchange(judged, cursor) == cursor) continue;
      // A drop has moved the cursor, perhaps past rows that reached the table with no ack.
      filter_.DoubtAll();
      settled_.DoubtAll();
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
    if (settled_.judged().contains(passage.lane)) settled_.judged()[passage.lane] = passage.through;
    settled_.Apply(std::span(changes).first(of_whole_events.value_or(0)));
    StateChanges stored = of_whole_events ? settled_.TakeUnstored(passage.lane) : StateChanges();
    settled_.Apply(std::span(changes).subspan(of_whole_events.value_or(0)));
    return stored;
  }

  void Rewind() override {
    if (!std::exchange(unsettled_, {}).empty()) filter_.Reset(settled_.slots());
  }

 private:
  const Context context_;
  const std::string destination_;
  Scheduler& scheduler_;
  RowEncoder& encoder_;

  ChangeFilter filter_;  // as of the last record that was read
  PassageChanges<SeriesChange> unsettled_;
  SeriesStore settled_;
  bool loaded_ = false;
  Sample sample_;
  bool has_sample_ = false;
};

}  // namespace

std::unique_ptr<Reducer> MakeChangeReducer(const Context& context, const config::Source& to,
                                           Scheduler& scheduler, RowEncoder& encoder) {
  return std::make_unique<ChangeReducer>(context, to, scheduler, encoder);
}

}  // namespace forebay::relay
