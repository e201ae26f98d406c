#include "control/wire.h"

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
  out.set_cause(range.cause);
  out.set_at_us(range.at_us);
  return out;
}

wire::Lane ToWire(const storage::Lane& lane, const storage::Backlog& backlog) {
  wire::Lane out;
  out.set_id(lane.id);
  *out.mutable_origin() = ToWire(lane.origin);
  out.set_resend(lane.resend);
  out.set_given_up(lane.given_up);
  out.set_appended_bytes(lane.appended_bytes);
  out.set_epoch(lane.epoch);
  out.set_closed(lane.closed);
  out.set_copy(static_cast<std::uint32_t>(lane.copy));
  if (lane.parent != 0) out.set_fetch_through(lane.fetch_through);
  out.set_start(lane.start);
  out.set_durable(lane.durable.sequence);
  out.set_acked(lane.progress.acked.sequence);
  out.set_checkpointed(lane.checkpointed.sequence);
  out.set_truncated(lane.truncated.sequence);
  out.set_pending_events(backlog.events);
  out.set_pending_bytes(backlog.bytes);
  if (backlog.oldest_received_at_us) out.set_oldest_received_at_us(*backlog.oldest_received_at_us);
  return out;
}

storage::Origin FromWire(const wire::Origin& origin) {
  return {origin.source(),
          origin.kind(),
          {origin.scope().begin(), origin.scope().end()},
          origin.partition(),
          {origin.created_at_ms(), origin.resets()}};
}

storage::SealedBlock FromWire(const wire::Block& block) {
  return {{block.after(), block.last(), block.events(), block.received_at_us()}, block.stored()};
}

storage::Receipt FromWire(const wire::Receipt& receipt) {
  return {receipt.digest(), {receipt.first(), receipt.last()}};
}

}  // namespace forebay::control
