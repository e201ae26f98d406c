#include "storage/log/log_reader.h"

#include <algorithm>

namespace forebay::storage {
namespace {

// The stored size of everything before the block, with what repacking has saved left out.
std::int64_t OffsetOf(const Lane& lane, const IndexEntry& entry) {
  const bool repacked = entry.extent.last <= lane.contents.repacked_through;
  return entry.bytes_before - (repacked ? 0 : lane.contents.repack_saved_bytes);
}

}  // namespace

Status LogReader::Reported(Status status) const {
  if (IsStoreDamage(status)) on_damage_(status);
  return status;
}

Result<std::optional<std::string>> LogReader::Get(const std::string& space,
                                                  const std::string& key) const {
  auto value = engine_.Get(space, key);
  RETURN_IF_ERROR(Reported(value.status()));
  if (*value) ToggleKeyChecksum(key, **value);
  return value;
}

Result<std::vector<IndexEntry>> LogReader::Entries(const Lane& lane, Sequence after,
                                                   std::size_t limit) const {
  FOREBAY_CHECK(after < lane.durable.sequence);
  KeyRange range = Keys(Tag::kIndex, lane.id, after);
  ASSIGN_OR_RETURN(auto entries, Scan(BlockSpace(lane), range, limit, &DecodeIndexEntry));
  if (!entries.empty() && entries.front().extent.after <= after) return entries;
  if (deleted_through_(lane.id) > after) {
    return Fail(Code::kNotFound, "sequence {} has left the log", after + 1);
  }
  return Reported(StoreDamage(fmt::format("its index lacks sequence {}", after + 1)));
}

Result<IndexEntry> LogReader::Locate(const Lane& lane, Sequence after) const {
  ASSIGN_OR_RETURN(const auto entries, Entries(lane, after, 1));
  return entries.front();
}

Status LogReader::WithBlock(const Lane& lane, Sequence after, IndexEntry& entry,
                            const std::function<Status(SealedBlock)>& use) const {
  while (true) {
    ASSIGN_OR_RETURN(auto stored,
                     Get(BlockSpace(lane), Key(Tag::kBlock, lane.id, entry.extent.last)));
    Status used = use({entry.extent, std::move(stored).value_or(""), entry.last_received_at_us});
    if (used.code() != Code::kDataLoss) return used;
    const Extent tried = entry.extent;
    ASSIGN_OR_RETURN(entry, Locate(lane, after));
    if (entry.extent == tried) return used;
  }
}

Result<SealedBlock> LogReader::Fetch(const Lane& lane, Sequence after) const {
  ASSIGN_OR_RETURN(IndexEntry entry, Locate(lane, after));
  SealedBlock fetched;
  Status status = WithBlock(lane, after, entry, [&](SealedBlock block) {
    fetched = std::move(block);
    return ExtentOf(fetched.bytes) == fetched.extent ? Ok() : Status(Code::kDataLoss, "");
  });
  if (!status.ok() && status.code() != Code::kDataLoss) return status;
  return fetched;
}

Status LogReader::Load(const Lane& lane, Sequence after, IndexEntry& entry, Block& block) const {
  block.Close();
  RETURN_IF_ERROR(
      WithBlock(lane, after, entry, [&](const SealedBlock& sealed) { return block.Open(sealed); }));
  block.ShiftTimes(lane.times);
  return Ok();
}

Result<std::vector<IndexedBlock>> LogReader::Index(const Lane& lane, Sequence after,
                                                   std::size_t limit) const {
  ASSIGN_OR_RETURN(const auto entries, Entries(lane, after, limit + 1));
  std::vector<IndexedBlock> blocks;
  for (std::size_t i = 0; i < std::min(limit, entries.size()); ++i) {
    if (entries[i].extent.after >= lane.durable.sequence) break;
    const std::int64_t end =
        i + 1 < entries.size() ? OffsetOf(lane, entries[i + 1]) : lane.stored_bytes();
    blocks.push_back({entries[i], std::max<std::int64_t>(0, end - OffsetOf(lane, entries[i]))});
  }
  return blocks;
}

Result<Backlog> LogReader::Past(const Lane& lane, Sequence after) const {
  if (after >= lane.durable.sequence) return Backlog{};
  ASSIGN_OR_RETURN(const IndexEntry oldest, Locate(lane, after));
  const Extent& extent = oldest.extent;
  const std::int64_t passed = extent.events - std::min(extent.events, extent.last - after);
  Backlog backlog{.events = lane.contents.appended_events - oldest.events_before - passed,
                  .bytes = lane.stored_bytes() - OffsetOf(lane, oldest),
                  .oldest_received_at_us = extent.received_at_us + lane.times.ShiftOf(after + 1)};
  for (const Evicted& evicted : lane.contents.evicted) {
    if (evicted.last <= after) continue;
    backlog.events -= evicted.events;
    backlog.bytes -= evicted.bytes;
  }
  backlog.bytes = std::max<std::int64_t>(0, backlog.bytes);
  return backlog;
}

Result<Backlog> LogReader::Pending(const Lane& lane) const {
  const Sequence acked = lane.acked();
  ASSIGN_OR_RETURN(Backlog backlog, Past(lane, acked));
  if (lane.drained() || acked >= lane.contents.repacked_through) return backlog;
  // A repacked block can span hours, so its first event's time would overstate the backlog's age.
  ASSIGN_OR_RETURN(IndexEntry entry, Locate(lane, acked));
  Block block;
  if (entry.last_received_at_us != 0 && entry.extent.after < acked &&
      Load(lane, acked, entry, block).ok() && !block.After(acked).empty()) {
    backlog.oldest_received_at_us = block.After(acked).front().received_at_us;
  }
  return backlog;
}

}  // namespace forebay::storage
