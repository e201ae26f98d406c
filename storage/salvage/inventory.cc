#include "storage/salvage/inventory.h"

#include <algorithm>
#include <ranges>

#include "storage/log/unreadable_end.h"
#include "storage/salvage/carve.h"

namespace forebay::storage {

Status Inventory::NoteSummary(std::string_view summary) {
  RETURN_IF_ERROR(CarveSummary(summary, [this](const Carved& found) {
    NoteLanes(found.entry);
    return Ok();
  }));
  witnessed_below_ = store_.next_lane;
  return Ok();
}

void Inventory::NoteLanes(const Entry& entry) {
  if (TagOf(entry.key) == Tag::kStore) {
    const Result<StoreRecord> store = DecodeStore(entry);
    if (!store.ok()) return;
    newest_version_ = std::max(newest_version_, store->format_version);
    if (store->next_lane >= store_.next_lane || store_.id.empty()) store_.id = store->id;
    if (store->renames.size() > store_.renames.size()) store_.renames = store->renames;
    store_.next_lane = std::max(store_.next_lane, store->next_lane);
    store_.forgotten_sources = std::max(store_.forgotten_sources, store->forgotten_sources);
  } else if (TagOf(entry.key) == Tag::kLane) {
    const Result<Lane> lane = DecodeLane(entry);
    // A lane that is older than the witness's list, yet not on it, had finished and left the store.
    if (lane.ok() && (lane->id >= witnessed_below_ || lanes_.contains(lane->id))) Merge(*lane);
  }
}

void Inventory::NoteMemo(Carved found) {
  if (TagOf(found.entry.key) != Tag::kMemo) return;
  const auto [known, first] = memos_.try_emplace(std::move(found.entry.key));
  const auto rank = [](const Carved& c) { return c.write_number.value_or(~std::uint64_t{0}); };
  if (first || rank(found) >= rank(known->second)) known->second = std::move(found);
}

// Positions only rise, so the highest seen is the latest. Cursors may go back between revisions.
void Inventory::Merge(const Lane& lane) {
  Lane& known = lanes_.try_emplace(lane.id, lane).first->second;
  const auto progress = [](const Cursor& c) {
    return std::tuple(c.acked.sequence, c.ahead.size(), c.begun.records);
  };
  if (lane.cursors_revision > known.cursors_revision) {
    known.cursors = lane.cursors;
    known.cursors_revision = lane.cursors_revision;
  }
  for (const Cursor& cursor : lane.cursors) {
    const auto same = std::ranges::find(known.cursors, cursor.consumer, &Cursor::consumer);
    if (lane.cursors_revision == known.cursors_revision && same != known.cursors.end() &&
        progress(cursor) > progress(*same))
      *same = cursor;
  }
  if (lane.durable > known.durable) known.reading.fingerprint = lane.reading.fingerprint;
  if (lane.times.revision > known.times.revision) known.times = lane.times;
  known.durable = std::max(known.durable, lane.durable);
  known.checkpointed = std::max(known.checkpointed, lane.checkpointed);
  const auto age = [](const Lane& l) { return std::tuple(l.ended(), l.reading.epoch, l.state); };
  if (age(lane) > age(known)) known.state = lane.state;
  Lane::Reading& reading = known.reading;
  reading.epoch = std::max(reading.epoch, lane.reading.epoch);
  reading.read_before = std::max(reading.read_before, lane.reading.read_before);
  reading.renumbered |= lane.reading.renumbered;
  reading.replicated |= lane.reading.replicated;
  reading.checkpoint_accepted |= lane.reading.checkpoint_accepted;
  store_.next_lane = std::max(store_.next_lane, lane.id + 1);
}

std::vector<Mutation> Inventory::Keep(Entry entry) {
  switch (TagOf(entry.key)) {
    case Tag::kBlock:
      return KeepBlock(std::move(entry));
    case Tag::kDeadLetterListing:
    case Tag::kDeadLetterGroup:
    case Tag::kVersion1DeadLetter:
      return KeepLetters(entry);
    case Tag::kLoss:
    case Tag::kLossCopy:
      NoteLosses(entry);
      return {};
    default:
      return {};
  }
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
  if (last <= lane.acked() || !block_.Open(entry.value).ok()) return {};
  // The lane's latest record may be among what was lost.
  if (last > lane.durable.sequence) {
    lane.durable = {last};
    lane.reading.fingerprint = 0;
  }
  // A repacked block has the key of the last block that it replaced. The wider one is the later.
  const FoundBlock block{block_.extent(), std::ssize(entry.value), block_.last_received_at_us()};
  FoundBlock& known = blocks_[lane.id].try_emplace(last, block).first->second;
  if (known.extent.after < block.extent.after) return {};
  known = block;
  return {Put(BlockSpace(lane), std::move(entry.key), std::move(entry.value))};
}

// A group is rewritten under the same key when letters are removed or added. The latest version
// cannot be told, so the largest is kept. At worst a dropped letter comes back.
std::vector<Mutation> Inventory::KeepLetters(const Entry& entry) {
  const bool has_events = TagOf(entry.key) != Tag::kDeadLetterListing;
  DeadLetterGroup group = has_events ? DecodeDeadLetterGroup(entry).value_or(DeadLetterGroup())
                                     : DeadLetterGroup{DecodeSkips(entry).value_or(SkipPage())};
  if (group.listing.empty()) return {};
  store_.next_lane = std::max(store_.next_lane, LaneOf(entry.key) + 1);
  const Sequence key = SequenceOf(entry.key);
  const std::size_t count = group.listing.size();
  FoundLetters& known = letters_[{LaneOf(entry.key), key}];
  if (known.listed == 0) known.span = group.listing.front();
  const std::string space = DeadLetterSpace(known.span.origin.source);
  std::vector<Mutation> puts;
  if (count >= known.listed) {
    known.listed = count;
    known.span.first = group.listing.front().first;
    known.span.last = group.listing.back().last;
    puts.push_back(PutListing(space, key, group.listing));
  }
  if (has_events && count >= known.with_events) {
    known.with_events = count;
    puts.push_back(PutGroup(space, key, std::move(group)));
  }
  return puts;
}

void Inventory::NoteLosses(const Entry& entry) {
  for (const Skip& loss : DecodeSkips(entry).value_or(SkipPage())) {
    Skip& known = losses_.try_emplace({loss.lane, loss.first, loss.cause}, loss).first->second;
    if (loss.events() > known.events()) known = loss;
  }
}

Status Inventory::Finish(const Write& write) {
  for (auto& [id, lane] : lanes_) {
    ApplyRenames(store_.renames, id, lane.origin);
    RETURN_IF_ERROR(IndexLane(lane, write));
  }
  if (newest_version_ == 1) UpgradeVersion1Lanes(lanes_);
  std::erase_if(lanes_, [](const auto& entry) { return entry.second.finished(); });
  RETURN_IF_ERROR(FinishLetters(write));
  for (auto& [key, memo] : memos_) {
    if (!memo.deleted) RETURN_IF_ERROR(write(Put(kMetaSpace, key, std::move(memo.entry.value))));
  }
  if (end_is_unreadable_) RETURN_IF_ERROR(write(UnreadableEnd().Put({0, ""})));
  std::vector<Skip> losses;
  losses.reserve(losses_.size());
  for (auto& [key, loss] : losses_) losses.push_back(std::move(loss));
  for (const SkipPage& page : PageLosses(std::move(losses))) {
    for (Mutation& put : PutLosses(page)) RETURN_IF_ERROR(write(std::move(put)));
  }
  return Ok();
}

Status Inventory::IndexLane(Lane& lane, const Write& write) {
  lane.truncated = {lane.acked()};
  lane.contents = {.stored_under = lane.contents.stored_under, .repacked_through = lane.acked()};
  Lane::Contents& contents = lane.contents;
  const bool deleted = damage_ == Damage::kDeletedFiles;
  Sequence covered = lane.truncated.sequence;
  const auto add = [&](const FoundBlock& found) {
    const IndexEntry entry{found.extent, contents.appended_events, contents.appended_bytes,
                           found.last_received_at_us, deleted && found.bytes == 0};
    contents.appended_events += found.extent.events;
    contents.appended_bytes += found.bytes;
    covered = found.extent.last;
    return write(Put(lane, entry));
  };
  std::int64_t received_at_us = 0;
  const auto add_hole = [&](Sequence through) {
    if (through <= covered) return Ok();
    missing_.push_back(SkipOf(lane, SkipCause::kAsText, {covered + 1, through}, 0));
    missing_.back().reason = deleted ? "its file was deleted" : "the block cannot be found whole";
    return add({{covered, through, through - covered, received_at_us}});
  };

  std::vector<FoundBlock> blocks;
  for (const auto& [last, found] : std::exchange(blocks_[lane.id], {})) blocks.push_back(found);
  std::ranges::sort(blocks, {},
                    [](const FoundBlock& b) { return std::pair(b.extent.after, -b.extent.last); });
  for (const FoundBlock& found : blocks) {
    if (found.extent.last <= covered) {
      RETURN_IF_ERROR(
          write(Delete(BlockSpace(lane), Key(Tag::kBlock, lane.id, found.extent.last))));
      continue;
    }
    received_at_us = found.extent.received_at_us;
    RETURN_IF_ERROR(add_hole(found.extent.after));
    RETURN_IF_ERROR(add(found));
  }
  return add_hole(lane.durable.sequence);
}

Status Inventory::FinishLetters(const Write& write) {
  const FoundLetters* later = nullptr;
  for (const auto& [key, found] : std::views::reverse(letters_)) {
    const auto& [lane, sequence] = key;
    // Repacking has merged this group into the later one.
    if (later != nullptr && later->span.lane == lane && later->span.first <= found.span.first) {
      for (const Tag tag : {Tag::kDeadLetterListing, Tag::kDeadLetterGroup}) {
        RETURN_IF_ERROR(
            write(Delete(DeadLetterSpace(found.span.origin.source), Key(tag, lane, sequence))));
      }
    } else if (found.with_events < found.listed) {
      missing_.push_back(found.span);
      missing_.back().reason = "the dead letter is damaged";
    } else {
      later = &found;
    }
  }
  return Ok();
}

}  // namespace forebay::storage
