#include "storage/log/change.h"

#include <algorithm>
#include <iterator>

namespace forebay::storage {

void Batch::Absorb(Batch later) {
  std::ranges::move(later.mutations, std::back_inserter(mutations));
  lanes.merge(later.lanes);
  store_changed |= later.store_changed;
  skips_changed |= later.skips_changed;
  bytes += later.bytes;
  sync = std::max(sync, later.sync);
}

const Lane* Change::Find(LaneId id) const {
  const auto found = staged_.lanes.find(id);
  return found == staged_.lanes.end() || found->second.finished() ? nullptr : &found->second;
}

std::vector<const Lane*> Change::Lanes(const std::string& source) const {
  std::vector<const Lane*> lanes;
  for (const auto& [id, lane] : staged_.lanes) {
    if (lane.origin.source == source && !lane.finished()) lanes.push_back(&lane);
  }
  return lanes;
}

Lane& Change::OpenLane(const Origin& origin, Sequence start, Purpose purpose) {
  FOREBAY_CHECK(start >= kBeforeFirst && start <= kLastPossible);
  const LaneId id = EditStore().next_lane++;
  staged_.lanes[id] = {.id = id,
                       .origin = origin,
                       .purpose = purpose,
                       .start = start,
                       .durable = {start},
                       .cursors = {{.acked = {start}, .counted_after = start}},
                       .checkpointed = {start},
                       .truncated = {start},
                       .contents = {.stored_under = origin.source, .repacked_through = start}};
  Lane& lane = Edit(id);
  FitCursors(consumers_, lane);
  return lane;
}

Lane& Change::Edit(LaneId id, Sync sync) {
  const auto found = staged_.lanes.find(id);
  FOREBAY_CHECK(found != staged_.lanes.end());
  staged_.batch.lanes.insert(id);
  staged_.batch.sync = std::max(staged_.batch.sync, sync);
  return found->second;
}

StoreRecord& Change::EditStore() {
  staged_.batch.store_changed = true;
  staged_.batch.sync = Sync::kYes;
  return staged_.store;
}

void Change::SetOrigin(LaneId id, const Origin& origin) {
  Lane& lane = Edit(id);
  lane.origin = origin;
  FitCursors(consumers_, lane);
}

void Change::Append(LaneId id, SealedBlock block, Sync sync) {
  Lane& lane = Edit(id);
  Lane::Contents& contents = lane.contents;
  const Extent extent = block.extent;
  FOREBAY_CHECK(extent.after == lane.durable.sequence && extent.last > extent.after);
  Write(Put(lane,
            {extent, contents.appended_events, contents.appended_bytes, block.last_received_at_us}),
        sync);
  lane.durable = {extent.last};
  lane.reading.fingerprint = block.fingerprint;
  contents.fresh_event_bytes += block.event_bytes;
  contents.appended_events += extent.events;
  contents.appended_bytes += std::ssize(block.bytes);
  Write(Put(BlockSpace(lane), Key(Tag::kBlock, id, extent.last), std::move(block.bytes)), sync);
}

void Change::NoteEra(LaneId id) {
  Lane& lane = Edit(id);
  lane.times.Note(lane.durable.sequence, staged_.era);
}

void Change::MoveCursor(LaneId id, const Cursor& cursor) {
  Lane& lane = Edit(id);
  const auto old = std::ranges::find(lane.cursors, cursor.consumer, &Cursor::consumer);
  FOREBAY_CHECK(old != lane.cursors.end() && cursor.acked >= old->acked);
  FOREBAY_CHECK(cursor.acked.sequence <= lane.durable.sequence);
  *old = cursor;
}

// Deletes are synced, because a failed commit can take earlier unsynced writes with it. The lane's
// record would be written again, and the blocks would stay for good.
void Change::DeleteBlocks(const Lane& lane, Sequence after, Sequence through, std::int64_t bytes) {
  for (const Tag tag : {Tag::kIndex, Tag::kBlock}) {
    Write(Delete(BlockSpace(lane), Keys(tag, lane.id, after, through)), Sync::kYes,
          tag == Tag::kBlock ? bytes : 1);
  }
}

void Change::Truncate(LaneId id, Sequence through, std::int64_t bytes) {
  Lane& lane = Edit(id);
  FOREBAY_CHECK(lane.truncated.sequence < through && through <= lane.acked());
  DeleteBlocks(lane, lane.truncated.sequence, through, bytes);
  lane.truncated = {through};
  lane.times.ForgetThrough(through);
  std::erase_if(lane.contents.evicted, [&](const Evicted& range) { return range.last <= through; });
  std::erase_if(lane.contents.kept, [&](const Kept& mark) { return mark.through <= through; });
}

void Change::Replace(LaneId id, const IndexEntry& entry, std::string block, std::int64_t bytes) {
  const Lane& lane = Edit(id);
  DeleteBlocks(lane, entry.extent.after, entry.extent.last, bytes);
  Write(Put(lane, entry), Sync::kYes);
  Write(Put(BlockSpace(lane), Key(Tag::kBlock, id, entry.extent.last), std::move(block)),
        Sync::kYes);
}

void Change::Write(Mutation mutation, Sync sync, std::int64_t deleted_bytes) {
  const auto bytes = std::ssize(mutation.key) + std::ssize(mutation.value);
  SpaceTraffic& traffic = staged_.traffic[mutation.space];
  traffic.written += bytes;
  staged_.written_bytes += bytes;
  traffic.deleted += deleted_bytes;
  const Tag tag = TagOf(mutation.key);
  staged_.batch.skips_changed |= tag == Tag::kLoss || tag == Tag::kDeadLetterListing;
  staged_.batch.bytes += bytes;
  staged_.batch.sync = std::max(staged_.batch.sync, sync);
  staged_.batch.mutations.push_back(std::move(mutation));
}

}  // namespace forebay::storage
