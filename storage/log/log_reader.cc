#include "storage/log/log_reader.h"

#include <algorithm>

#include "storage/log/records.h"

namespace forebay::storage {
namespace {

constexpr std::size_t kPageEntries = 256;

Result<std::optional<std::string>> Get(Engine& engine, const std::string& space,
                                       const std::string& key) {
  ASSIGN_OR_RETURN(auto value, engine.Get(space, key));
  if (value) ToggleTie(key, *value);
  return value;
}

// For the small records that say where things are: damage to one is damage to the store.
template <typename Record>
Result<std::vector<Record>> Scan(Engine& engine, const std::string& space, KeyRange& range,
                                 std::size_t limit, Result<Record> (*decode)(const Entry&)) {
  ASSIGN_OR_RETURN(auto entries, engine.Scan(space, range, limit));
  std::vector<Record> records;
  for (Entry& entry : entries) {
    ToggleTie(entry.key, entry.value);
    Result<Record> record = decode(entry);
    if (!record.ok()) return StoreDamage(Message(record.status()));
    records.push_back(*std::move(record));
    range.from = entry.key + '\0';
  }
  return records;
}

template <typename Record, typename Visit>
Status ForEach(Engine& engine, const std::string& space, Tag tag,
               Result<Record> (*decode)(const Entry&), const Visit& visit) {
  for (KeyRange range = AllKeys(tag);;) {
    ASSIGN_OR_RETURN(const auto page, Scan(engine, space, range, kPageEntries, decode));
    for (const Record& record : page) RETURN_IF_ERROR(visit(record));
    if (page.size() < kPageEntries) return Ok();
  }
}

Result<IndexEntry> IndexAfter(Engine& engine, const Lane& lane, Sequence after) {
  FOREBAY_CHECK(after < lane.durable.sequence);
  KeyRange range = Keys(Tag::kIndex, lane.id, after, lane.durable.sequence);
  ASSIGN_OR_RETURN(const auto entries,
                   Scan(engine, BlockSpace(lane.origin.source), range, 1, &DecodeIndexEntry));
  if (!entries.empty() && entries.front().extent.after <= after) return entries.front();
  return StoreDamage(fmt::format("its index lacks sequence {}", after + 1));
}

std::vector<std::string> DeadLetterSpaces(Engine& engine, const std::string& source) {
  std::vector<std::string> spaces = engine.Spaces();
  std::erase_if(spaces, [&](const std::string& space) {
    return space != DeadLetterSpace(source.empty() ? SourceOf(space) : source);
  });
  return spaces;
}

// All of a dead letter but its event.
Result<DeadLetter> DecodeListing(const Entry& entry) {
  ASSIGN_OR_RETURN(const Skip skip, DecodeSkip(entry));
  return DeadLetter{LaneOf(entry.key), skip.first, skip.origin, skip.cause, skip.at_us};
}

// Nothing if it has been removed since it was listed.
Result<std::optional<DeadLetter>> Fill(Engine& engine, DeadLetter listing) {
  const std::string space = DeadLetterSpace(listing.origin.source);
  const std::string key = Key(Tag::kDeadLetter, listing.lane, listing.sequence);
  ASSIGN_OR_RETURN(auto value, Get(engine, space, key));
  Result<DeadLetter> letter = DecodeDeadLetter({key, std::move(value).value_or("")});
  if (letter.ok()) return *std::move(letter);
  ASSIGN_OR_RETURN(
      value, Get(engine, space, Key(Tag::kDeadLetterListing, listing.lane, listing.sequence)));
  if (!value) return std::nullopt;
  listing.damaged = true;
  listing.reason = kDamagedLetter;
  return listing;
}

}  // namespace

Result<std::optional<StoreRecord>> LogReader::Store() const {
  ASSIGN_OR_RETURN(const auto value, Get(engine_, kMetaSpace, Key(Tag::kStore, 0)));
  if (!value) return std::nullopt;
  const Result<StoreRecord> store = DecodeStore(*value);
  if (!store.ok()) return StoreDamage(Message(store.status()));
  return *store;
}

Status LogReader::ForEachLane(const std::function<Status(const Lane&)>& visit) const {
  return ForEach(engine_, kMetaSpace, Tag::kLane, &DecodeLane, visit);
}

Result<Extent> LogReader::Locate(const Lane& lane, Sequence after) const {
  ASSIGN_OR_RETURN(const IndexEntry entry, IndexAfter(engine_, lane, after));
  return entry.extent;
}

Result<std::string> LogReader::Fetch(const Lane& lane, const Extent& extent) const {
  ASSIGN_OR_RETURN(auto stored, Get(engine_, BlockSpace(lane.origin.source),
                                    Key(Tag::kBlock, lane.id, extent.last)));
  return std::move(stored).value_or("");
}

Status LogReader::Load(const Lane& lane, const Extent& extent, Block& block) const {
  ASSIGN_OR_RETURN(std::string stored, Fetch(lane, extent));
  return block.Open({extent, std::move(stored)});
}

Result<Backlog> LogReader::Pending(const Lane& lane) const {
  if (lane.drained()) return Backlog{};
  const Sequence acked = lane.progress.acked.sequence;
  ASSIGN_OR_RETURN(const IndexEntry oldest, IndexAfter(engine_, lane, acked));
  const Extent& extent = oldest.extent;
  const std::int64_t passed = extent.events - std::min(extent.events, extent.last - acked);
  return Backlog{.events = lane.appended_events - oldest.events_before - passed,
                 .bytes = lane.appended_bytes - oldest.bytes_before,
                 .oldest_received_at_us = extent.received_at_us};
}

Result<std::vector<Skip>> LogReader::Skips(LaneId lane, Sequence after, Sequence through,
                                           std::size_t limit) const {
  std::vector<Skip> skips;
  for (const Tag tag : {Tag::kLoss, Tag::kDeadLetterSkip}) {
    KeyRange range = Keys(tag, lane, after, through);
    ASSIGN_OR_RETURN(const auto found, Scan(engine_, kMetaSpace, range, limit, &DecodeSkip));
    skips.insert(skips.end(), found.begin(), found.end());
  }
  std::ranges::sort(skips, {}, &Skip::last);
  if (skips.size() > limit) skips.resize(limit);
  return skips;
}

Status LogReader::ForEachLoss(const std::function<Status(const Skip&)>& visit) const {
  return ForEach(engine_, kMetaSpace, Tag::kLoss, &DecodeSkip, visit);
}

Status LogReader::ForEachReceipt(const std::function<Status(const Receipt&)>& visit) const {
  return ForEach(engine_, kMetaSpace, Tag::kReceipt, &DecodeReceipt, visit);
}

Status LogReader::ForEachDeadLetterListing(const std::function<Status(const Skip&)>& visit) const {
  for (const std::string& space : DeadLetterSpaces(engine_, "")) {
    RETURN_IF_ERROR(ForEach(engine_, space, Tag::kDeadLetterListing, &DecodeSkip, visit));
  }
  return Ok();
}

Status LogReader::ForEachDeadLetter(const std::string& source,
                                    const std::function<Status(DeadLetter)>& visit) const {
  for (const std::string& space : DeadLetterSpaces(engine_, source)) {
    RETURN_IF_ERROR(ForEach(engine_, space, Tag::kDeadLetterListing, &DecodeListing,
                            [&](const DeadLetter& listing) -> Status {
                              ASSIGN_OR_RETURN(auto letter, Fill(engine_, listing));
                              return letter ? visit(*std::move(letter)) : Ok();
                            }));
  }
  return Ok();
}

Result<std::vector<Sequence>> LogReader::DeadLettersIn(const Lane& lane,
                                                       const Extent& extent) const {
  ASSIGN_OR_RETURN(const auto listed,
                   engine_.Scan(DeadLetterSpace(lane.origin.source),
                                Keys(Tag::kDeadLetterListing, lane.id, extent.after, extent.last),
                                extent.events + 1));
  std::vector<Sequence> sequences;
  sequences.reserve(listed.size());
  for (const Entry& entry : listed) sequences.push_back(SequenceOf(entry.key));
  return sequences;
}

Result<std::optional<DeadLetter>> LogReader::FindDeadLetter(LaneId lane, Sequence sequence) const {
  if (sequence < 0 || sequence > kLastPossible) return std::nullopt;
  for (const std::string& space : DeadLetterSpaces(engine_, "")) {
    KeyRange range = Keys(Tag::kDeadLetterListing, lane, sequence - 1, sequence);
    ASSIGN_OR_RETURN(const auto listed, Scan(engine_, space, range, 1, &DecodeListing));
    if (!listed.empty()) return Fill(engine_, listed.front());
  }
  return std::nullopt;
}

}  // namespace forebay::storage
