#include "storage/log_reader.h"

#include <algorithm>

#include "storage/records.h"

namespace forebay::storage {
namespace {

Result<std::optional<IndexEntry>> IndexAfter(Engine& engine, const Lane& lane, Sequence after) {
  if (after >= lane.durable.sequence) return std::nullopt;
  ASSIGN_OR_RETURN(const auto entries,
                   engine.Scan(BlockSpace(lane.origin.source),
                               Keys(Tag::kIndex, lane.id, after, lane.durable.sequence), 1));
  if (entries.empty()) return std::nullopt;
  return DecodeIndexEntry(entries.front());
}

Status ForEach(Engine& engine, const std::string& space, KeyRange range, std::size_t page_size,
               const std::function<Status(const Entry&)>& visit) {
  while (true) {
    ASSIGN_OR_RETURN(const auto page, engine.Scan(space, range, page_size));
    for (const Entry& entry : page) RETURN_IF_ERROR(visit(entry));
    if (page.size() < page_size) return Ok();
    range.from = page.back().key + '\0';
  }
}

std::vector<std::string> DeadLetterSpaces(Engine& engine, const std::string& source) {
  std::vector<std::string> spaces = engine.Spaces();
  std::erase_if(spaces, [&](const std::string& space) {
    return space != DeadLetterSpace(source.empty() ? SourceOf(space) : source);
  });
  return spaces;
}

}  // namespace

Result<std::optional<Extent>> LogReader::Locate(const Lane& lane, Sequence after) const {
  ASSIGN_OR_RETURN(const auto entry, IndexAfter(engine_, lane, after));
  if (!entry) return std::nullopt;
  return entry->extent;
}

Status LogReader::Load(const Lane& lane, const Extent& extent, Block& block) const {
  ASSIGN_OR_RETURN(const auto stored, engine_.Get(BlockSpace(lane.origin.source),
                                                  Key(Tag::kBlock, lane.id, extent.last)));
  if (!stored) return Fail(Code::kDataLoss, "the block is missing");
  RETURN_IF_ERROR(block.Open(*stored));
  if (block.extent() != extent) return Fail(Code::kDataLoss, "the block is not the one indexed");
  return Ok();
}

Result<Backlog> LogReader::Pending(const Lane& lane) const {
  const Sequence acked = lane.progress.acked.sequence;
  ASSIGN_OR_RETURN(const auto oldest, IndexAfter(engine_, lane, acked));
  if (!oldest) return Backlog{};
  const Extent& extent = oldest->extent;
  const std::int64_t passed = extent.events - std::min(extent.events, extent.last - acked);
  return Backlog{.events = lane.appended_events - oldest->events_before - passed,
                 .bytes = lane.appended_bytes - oldest->bytes_before,
                 .oldest_received_at_us = extent.received_at_us};
}

Result<std::vector<Skip>> LogReader::Skips(LaneId lane, Sequence after, Sequence through,
                                           std::size_t limit) const {
  std::vector<Skip> skips;
  for (const Tag tag : {Tag::kLoss, Tag::kDeadLetterSkip}) {
    ASSIGN_OR_RETURN(const auto entries,
                     engine_.Scan(kMetaSpace, Keys(tag, lane, after, through), limit));
    for (const Entry& entry : entries) {
      ASSIGN_OR_RETURN(skips.emplace_back(), DecodeSkip(entry));
    }
  }
  std::ranges::sort(skips, {}, &Skip::last);
  if (skips.size() > limit) skips.resize(limit);
  return skips;
}

Status LogReader::ForEachLoss(const std::function<Status(const Skip&)>& visit) const {
  return ForEach(engine_, kMetaSpace, AllKeys(Tag::kLoss), 256, [&](const Entry& entry) {
    const Result<Skip> loss = DecodeSkip(entry);
    return loss.ok() ? visit(*loss) : loss.status();
  });
}

Status LogReader::ForEachDeadLetter(const std::string& source,
                                    const std::function<Status(DeadLetter)>& visit) const {
  for (const std::string& space : DeadLetterSpaces(engine_, source)) {
    // One at a time, since each may be as large as an event can be.
    RETURN_IF_ERROR(ForEach(engine_, space, AllKeys(Tag::kDeadLetter), 1, [&](const Entry& entry) {
      Result<DeadLetter> letter = DecodeDeadLetter(entry);
      return letter.ok() ? visit(*std::move(letter)) : letter.status();
    }));
  }
  return Ok();
}

Result<std::optional<DeadLetter>> LogReader::FindDeadLetter(LaneId lane, Sequence sequence) const {
  const std::string key = Key(Tag::kDeadLetter, lane, sequence);
  for (const std::string& space : DeadLetterSpaces(engine_, "")) {
    ASSIGN_OR_RETURN(auto value, engine_.Get(space, key));
    if (value) return DecodeDeadLetter({key, *std::move(value)});
  }
  return std::nullopt;
}

}  // namespace forebay::storage
