#include "control/wire.h"
#include "relay/ledger/causes.h"

namespace forebay::control {

wire::Origin ToWire(const storage::Origin& origin) {
  wire::Origin out;
  out.set_source(origin.source);
  out.set_kind(origin.kind);
  for (const std::string& part : origin.scope) out.add_scope(part);
  out.set_partition(origin.partition);
  out.set_created_at_ms(origin.generation.created_at_ms);
  out.set_resets(origin.generation.resets);
  return out;
}

wire::Block ToWire(storage::SealedBlock block) {
  wire::Block out;
  out.set_after(block.extent.after);
  out.set_last(block.extent.last);
  out.set_events(block.extent.events);
  out.set_received_at_us(block.extent.received_at_us);
  out.set_last_received_at_us(block.last_received_at_us);
  out.set_stored(std::move(block.bytes));
  return out;
}

wire::Receipt ToWire(const storage::Receipt& receipt) {
  wire::Receipt out;
  out.set_digest(receipt.digest);
  out.set_first(receipt.range.first);
  out.set_last(receipt.range.last);
  return out;
}

wire::Loss ToWire(const storage::Skip& range) {
  wire::Loss out;
  out.set_source(range.origin.source);
  out.set_partition(range.origin.partition);
  out.set_first(range.first);
  out.set_last(range.last);
  out.set_cause(relay::DescribeCause(range));
  out.set_carried_away(relay::IsCarriedAway(range.cause));
  out.set_events(range.events());
  out.set_lane(range.lane);
  out.set_size_unknown(range.size_unknown());
  out.set_at_us(range.at_us);
  return out;
}

wire::Lane ToWire(const storage::LaneBacklog& state) {
  const auto& [lane, backlog, pending_by_cursor] = state;
  wire::Lane out;
  out.set_id(lane.id);
  *out.mutable_origin() = ToWire(lane.origin);
  out.set_purpose(static_cast<std::uint32_t>(lane.purpose));
  out.set_state(static_cast<std::uint32_t>(lane.state));
  out.set_appended_bytes(lane.stored_bytes());
  out.set_epoch(lane.reading.epoch);
  out.set_replay_in_full(lane.replay.in_full);
  out.set_replay_table(lane.replay.table);
  if (lane.purpose == storage::Purpose::kRefetch) out.set_fetch_through(lane.refetch.through);
  out.set_start(lane.start);
  out.set_durable(lane.durable.sequence);
  out.set_acked(lane.acked());
  out.set_checkpointed(lane.checkpointed.sequence);
  out.set_truncated(lane.truncated.sequence);
  out.set_pending_events(backlog.events);
  out.set_pending_bytes(backlog.bytes);
  if (backlog.oldest_received_at_us) out.set_oldest_received_at_us(*backlog.oldest_received_at_us);
  for (std::size_t i = 0; lane.cursors.size() > 1 && i < lane.cursors.size(); ++i) {
    wire::Cursor& cursor = *out.add_cursors();
    cursor.set_route(lane.cursors[i].consumer);
    cursor.set_acked(lane.cursors[i].acked.sequence);
    cursor.set_pending_events(pending_by_cursor[i]);
  }
  return out;
}

storage::Origin FromWire(const wire::Origin& origin) {
  return {origin.source(),
          origin.kind(),
          {origin.scope().begin(), origin.scope().end()},
          origin.partition(),
          {origin.created_at_ms(), origin.resets()}};
}

storage::Lane FromWire(const wire::Lane& lane) {
  return {.id = lane.id(),
          .origin = FromWire(lane.origin()),
          .purpose = static_cast<storage::Purpose>(lane.purpose()),
          .state = static_cast<storage::LaneState>(lane.state()),
          .start = lane.start(),
          .durable = {lane.durable()},
          .cursors = {{.acked = {lane.acked()}}},
          .checkpointed = {lane.checkpointed()},
          .truncated = {lane.truncated()},
          .reading = {.epoch = lane.epoch()}};
}

storage::SealedBlock FromWire(const wire::Block& block) {
  return {{block.after(), block.last(), block.events(), block.received_at_us()},
          block.stored(),
          block.last_received_at_us()};
}

storage::Receipt FromWire(const wire::Receipt& receipt) {
  return {receipt.digest(), {receipt.first(), receipt.last()}};
}

}  // namespace forebay::control
