#include "storage/salvage/inventory.h"

#include <algorithm>

#include "storage/salvage/carve.h"

namespace forebay::storage {

Status Inventory::NoteSummary(std::string_view summary) {
  RETURN_IF_ERROR(CarveSummary(summary, [this](const Entry& entry) {
    NoteLanes(entry);
    return Ok();
  }));
  witnessed_below_ = store_.next_lane;
  return Ok();
}

void Inventory::NoteLanes(const Entry& entry) {
  if (TagOf(entry.key) == Tag::kStore) {
    const Result<StoreRecord> store = DecodeStore(entry.value);
    if (store.ok() && store->next_lane >= store_.next_lane) store_ = *store;
  } else if (TagOf(entry.key) == Tag::kLane) {
    const Result<Lane> lane = DecodeLane(entry);
    // One that is older than the witness's list, yet not on it, had been drained and removed.
    if (lane.ok() && (lane->id >= witnessed_below_ || lanes_.contains(lane->id))) Merge(*lane);
  }
}

// Positions only rise, so the highest seen is the latest.
void Inventory::Merge(const Lane& lane) {
  Lane& known = lanes_.try_emplace(lane.id, lane).first->second;
  const auto rank = [](const Progress& progress) {
    return std::pair(progress.acked.sequence, progress.delivered_ahead.size());
  };
  if (rank(lane.progress) > rank(known.progress)) known.progress = lane.progress;
  known.durable = std::max(known.durable, lane.durable);
  known.checkpointed = std::max(known.checkpointed, lane.checkpointed);
  if (std::pair(lane.epoch, lane.given_up) > std::pair(known.epoch, known.given_up)) {
    std::tie(known.epoch, known.given_up) = std::pair(lane.epoch, lane.given_up);
  }
  known.retired |= lane.retired;
  known.closed |= lane.closed;
  known.renumbered |= lane.renumbered;
  store_.next_lane = std::max(store_.next_lane, lane.id + 1);
}

std::vector<Mutation> Inventory::Keep(Entry entry) {
  const Tag tag = TagOf(entry.key);
  const LaneId lane = LaneOf(entry.key);
  if (tag == Tag::kBlock) return KeepBlock(std::move(entry));
  if (tag == Tag::kDeadLetter) {
    const Result<DeadLetter> letter = DecodeDeadLetter(entry);
    if (!letter.ok()) return {};
    letters_found_.emplace(lane, letter->sequence);
    return Puts(*letter);
  }
  if (tag == Tag::kStore || tag == Tag::kLane || tag == Tag::kIndex) return {};
  const Result<Skip> skip = DecodeSkip(entry);
  if (!skip.ok()) return {};
  if (!skip->dead_letter) return Puts(lane, *skip);
  if (tag == Tag::kDeadLetterSkip) return {Put(kMetaSpace, entry.key, entry.value)};
  letters_listed_[{lane, skip->first}] = *skip;
  return {Put(DeadLetterSpace(skip->origin.source), entry.key, entry.value)};
}

std::vector<Mutation> Inventory::KeepBlock(Entry entry) {
  const auto found = lanes_.find(LaneOf(entry.key));
  if (found == lanes_.end()) {
    store_.next_lane = std::max(store_.next_lane, LaneOf(entry.key) + 1);
    unplaced_ += LaneOf(entry.key) >= witnessed_below_ ? 1 : 0;
    return {};
  }
  Lane& lane = found->second;
  const Sequence last = SequenceOf(entry.key);
  if (last <= lane.progress.acked.sequence || !block_.Open(entry.value).ok()) return {};
  // The lane's latest record may be among what was lost.
  lane.durable = std::max(lane.durable, {last});
  blocks_[lane.id].push_back({block_.extent(), std::ssize(entry.value)});
  return {Put(BlockSpace(lane.origin.source), std::move(entry.key), std::move(entry.value))};
}

Status Inventory::WriteIndex(const std::function<Status(Mutation)>& write) {
  for (auto& [id, lane] : lanes_) RETURN_IF_ERROR(IndexLane(lane, write));
  std::erase_if(lanes_, [](const auto& entry) { return entry.second.finished(); });
  return Ok();
}

Status Inventory::IndexLane(Lane& lane, const std::function<Status(Mutation)>& write) {
  lane.truncated = {lane.progress.acked.sequence};
  lane.kept.clear();
  lane.appended_events = lane.appended_bytes = 0;
  Sequence covered = lane.truncated.sequence;
  const auto add = [&](const Found& found) {
    const IndexEntry entry{found.extent, lane.appended_events, lane.appended_bytes};
    lane.appended_events += found.extent.events;
    lane.appended_bytes += found.bytes;
    covered = found.extent.last;
    return write(
        Put(BlockSpace(lane.origin.source), Key(Tag::kIndex, lane.id, covered), Encode(entry)));
  };
  std::int64_t received_at_us = 0;
  const auto add_hole = [&](Sequence through) {
    if (through <= covered) return Ok();
    holes_.push_back({lane.origin, false, covered + 1, through, "the block cannot be found whole"});
    return add({{covered, through, through - covered, received_at_us}});
  };

  std::vector<Found>& blocks = blocks_[lane.id];
  std::ranges::sort(blocks, {}, [](const Found& found) { return found.extent.last; });
  for (const Found& found : blocks) {
    if (found.extent.last <= covered) continue;
    received_at_us = found.extent.received_at_us;
    RETURN_IF_ERROR(add_hole(found.extent.after));
    RETURN_IF_ERROR(add(found));
  }
  return add_hole(lane.durable.sequence);
}

std::vector<Skip> Inventory::Missing() const {
  std::vector<Skip> missing = holes_;
  for (const auto& [id, listing] : letters_listed_) {
    if (letters_found_.contains(id)) continue;
    missing.push_back(listing);
    missing.back().cause = kDamagedLetter;
  }
  return missing;
}

}  // namespace forebay::storage
