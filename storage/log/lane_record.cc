// Writes a lane's record in version 2, and reads it in either version.
#include "storage/log/checksum.h"
#include "storage/log/origin_record.h"
#include "storage/log/records.h"

namespace forebay::storage {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
using flatbuffers::GetString;

// An empty list is left out, since every sync writes the record of each lane that changed.
template <typename Item, typename Convert>
auto StoreStructs(Builder& builder, const std::vector<Item>& items, Convert convert) {
  std::vector<decltype(convert(items.front()))> structs;
  structs.reserve(items.size());
  for (const Item& item : items) structs.push_back(convert(item));
  return items.empty() ? 0 : builder.CreateVectorOfStructs(structs);
}

template <typename Stored, typename Visit>
void ForEachOf(const Stored* items, Visit visit) {
  if (items == nullptr) return;
  for (const auto item : *items) visit(item);
}

auto StoreCursor(Builder& builder, const Cursor& cursor) {
  const auto consumer = cursor.consumer.empty() ? 0 : builder.CreateString(cursor.consumer);
  const auto label = cursor.label.empty() ? 0 : builder.CreateString(cursor.label);
  const auto ahead = StoreStructs(builder, cursor.ahead,
                                  [](const Range& r) { return disk::Range(r.first, r.last); });
  const Outcomes& outcomes = cursor.outcomes;
  const disk::Tally tally(cursor.counted_after, outcomes.delivered, outcomes.filtered,
                          outcomes.dead_letters);
  return disk::CreateCursor(builder, consumer, cursor.acked.sequence, label, ahead,
                            cursor.bad_in_a_row, cursor.rules, cursor.letter_lane,
                            cursor.begun.records, cursor.begun.keys, &tally, outcomes.partial,
                            outcomes.routed);
}

Cursor LoadCursor(const disk::Cursor& stored) {
  Cursor cursor{.consumer = GetString(stored.consumer()),
                .acked = {stored.acked()},
                .label = GetString(stored.label()),
                .bad_in_a_row = stored.bad_in_a_row(),
                .rules = stored.rules(),
                .letter_lane = stored.letter_lane(),
                .begun = {stored.begun_records(), stored.begun_keys()},
                .counted_after = stored.acked()};
  if (const disk::Tally* tally = stored.tally()) {
    cursor.outcomes = {tally->delivered(), tally->filtered(), tally->dead_letters(),
                       stored.partial_events(), stored.routed_events()};
    cursor.counted_after = tally->after();
  }
  ForEachOf(stored.ahead(),
            [&](const disk::Range* r) { cursor.ahead.push_back({r->first(), r->last()}); });
  return cursor;
}

// Version 1 had one cursor, and flags in place of the purpose and the state.
void LoadVersion1Fields(const disk::Lane& stored, Lane& lane) {
  Cursor cursor{.acked = {stored.acked()},
                .label = GetString(stored.acked_label()),
                .bad_in_a_row = stored.bad_in_a_row(),
                .counted_after = stored.acked()};
  ForEachOf(stored.delivered_ahead(), [&](Sequence s) { cursor.AddAhead({s, s}); });
  lane.cursors = {cursor};
  if (stored.resend() && lane.is_intake()) {
    lane.purpose = stored.parent() != 0 ? Purpose::kRefetch : Purpose::kRetry;
  }
  if (stored.given_up()) lane.state = LaneState::kHandedOver;
  if (stored.retired()) lane.state = LaneState::kRetired;
  if (stored.closed()) lane.state = LaneState::kSuperseded;
}

}  // namespace

Mutation Put(const Lane& lane) {
  Builder builder;
  const Lane::Contents& contents = lane.contents;
  std::vector<flatbuffers::Offset<disk::Cursor>> each_cursor;
  each_cursor.reserve(lane.cursors.size());
  for (const Cursor& cursor : lane.cursors) each_cursor.push_back(StoreCursor(builder, cursor));
  const auto cursors = builder.CreateVector(each_cursor);
  const auto origin = StoreOrigin(builder, lane.origin);
  const auto stored_under =
      contents.stored_under == lane.origin.source ? 0 : builder.CreateString(contents.stored_under);
  const auto kept = StoreStructs(builder, contents.kept, [](const Kept& mark) {
    return disk::Kept(mark.through, mark.acked_by_us);
  });
  const auto evicted = StoreStructs(builder, contents.evicted, [](const Evicted& range) {
    return disk::Evicted(range.after, range.last, range.events, range.bytes);
  });

  const auto time_shifts =
      StoreStructs(builder, lane.times.spans, [](const TimeShifts::Span& span) {
        return disk::TimeShift(span.after, span.era.id, span.era.shift_us);
      });
  const auto replay_table = lane.replay.table.empty() ? 0 : builder.CreateString(lane.replay.table);
  disk::LaneBuilder record(builder);
  record.add_start(lane.start);
  record.add_durable(lane.durable.sequence);
  record.add_checkpointed(lane.checkpointed.sequence);
  record.add_truncated(lane.truncated.sequence);
  record.add_appended_events(contents.appended_events);
  record.add_appended_bytes(contents.appended_bytes);
  record.add_repacked_through(contents.repacked_through);
  record.add_repack_saved_bytes(contents.repack_saved_bytes);
  record.add_epoch(lane.reading.epoch);
  record.add_cursors_revision(lane.cursors_revision);
  record.add_read_before(lane.reading.read_before);
  record.add_parent(lane.refetch.parent);
  record.add_fetch_through(lane.refetch.through);
  record.add_time_shifts_revision(lane.times.revision);
  record.add_fingerprint(lane.reading.fingerprint);
  record.add_start_at_ms(lane.reading.start_at_ms.value_or(-1));
  record.add_time_shifts(time_shifts);
  record.add_origin(origin);
  record.add_cursors(cursors);
  record.add_stored_under(stored_under);
  record.add_replay_table(replay_table);
  record.add_kept(kept);
  record.add_evicted(evicted);
  record.add_purpose(static_cast<std::uint8_t>(lane.purpose));
  record.add_state(static_cast<std::uint8_t>(lane.state));
  record.add_renumbered(lane.reading.renumbered);
  record.add_checkpoint_accepted(lane.reading.checkpoint_accepted);
  record.add_replicated(lane.reading.replicated);
  record.add_file_deleted(lane.refetch.file_deleted);
  record.add_replay_in_full(lane.replay.in_full);
  return Put(kMetaSpace, Key(Tag::kLane, lane.id), FinishChecked(builder, record.Finish()));
}

Result<Lane> DecodeLane(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Lane>(entry.value));
  Lane lane{.id = LaneOf(entry.key),
            .origin = LoadOrigin(*stored->origin()),
            .purpose = static_cast<Purpose>(stored->purpose()),
            .state = static_cast<LaneState>(stored->state()),
            .start = stored->start(),
            .durable = {stored->durable()},
            .cursors = {},
            .cursors_revision = stored->cursors_revision(),
            .checkpointed = {stored->checkpointed()},
            .truncated = {stored->truncated()},
            .contents = {GetString(stored->stored_under()), stored->appended_events(),
                         stored->appended_bytes(), stored->repacked_through(),
                         stored->repack_saved_bytes()},
            .times = {.revision = stored->time_shifts_revision()},
            .reading = {stored->epoch(), stored->read_before(), stored->renumbered(),
                        stored->checkpoint_accepted(), stored->replicated(), stored->fingerprint()},
            .refetch = {stored->parent(), stored->fetch_through(), stored->file_deleted()},
            .replay = {stored->replay_in_full(), GetString(stored->replay_table())}};
  if (lane.contents.stored_under.empty()) lane.contents.stored_under = lane.origin.source;
  if (stored->start_at_ms() >= 0) lane.reading.start_at_ms = stored->start_at_ms();
  ForEachOf(stored->time_shifts(), [&](const disk::TimeShift* span) {
    lane.times.spans.push_back({span->after(), {span->era(), span->shift_us()}});
  });
  ForEachOf(stored->kept(), [&](const disk::Kept* mark) {
    lane.contents.kept.push_back({mark->through(), mark->acked_by_us()});
  });
  ForEachOf(stored->evicted(), [&](const disk::Evicted* range) {
    lane.contents.evicted.push_back(
        {range->after(), range->last(), range->events(), range->bytes()});
  });
  ForEachOf(stored->cursors(),
            [&](const disk::Cursor* cursor) { lane.cursors.push_back(LoadCursor(*cursor)); });
  if (lane.cursors.empty()) LoadVersion1Fields(*stored, lane);
  return lane;
}

void UpgradeVersion1Lanes(std::map<LaneId, Lane>& lanes) {
  for (auto& [id, lane] : lanes) {
    if (!lane.is_intake() || lane.ended()) continue;
    for (const auto& [other_id, other] : lanes) {
      if (!other.ended() || !SameNumbering(other.origin, lane.origin)) continue;
      lane.reading.read_before = std::max(lane.reading.read_before, other.durable.sequence);
    }
  }
}

}  // namespace forebay::storage
