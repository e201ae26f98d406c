#include "storage/log/skips.h"

#include <algorithm>
#include <map>

#include "storage/log/checksum.h"
#include "storage/log/origin_record.h"

namespace forebay::storage {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;

void CompressList(std::span<const Skip> page, Buffer& frame) {
  std::map<std::string_view, std::uint32_t> index_of;
  std::vector<std::string> reasons;
  std::vector<disk::SkippedRange> ranges;
  ranges.reserve(page.size());
  for (const Skip& skip : page) {
    const auto [reason, added] = index_of.try_emplace(skip.reason, reasons.size());
    if (added) reasons.push_back(skip.reason);
    ranges.emplace_back(skip.first, skip.last, skip.at_us, skip.summarised_events, reason->second,
                        static_cast<std::uint8_t>(skip.cause));
  }
  Builder builder;
  const auto stored_ranges = builder.CreateVectorOfStructs(ranges);
  builder.Finish(
      disk::CreateSkipList(builder, stored_ranges, builder.CreateVectorOfStrings(reasons)));
  Compress(BytesOf(builder), Effort::kQuick, frame);
}

std::string KeyOf(Tag tag, const SkipPage& page) {
  return Key(tag, page.front().lane, std::ranges::max_element(page, {}, &Skip::last)->last);
}

Result<DeadLetterGroup> DecodeVersion1DeadLetter(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::DeadLetter>(entry.value));
  const Sequence sequence = SequenceOf(entry.key);
  BlockBuilder block(sequence - 1);
  block.Add(sequence, View(stored->event()));
  return DeadLetterGroup{
      {{LoadOrigin(*stored->origin()), SkipCause::kDeadLetter, sequence, sequence, stored->at_us(),
        flatbuffers::GetString(stored->reason()), LaneOf(entry.key)}},
      block.Seal(stored->received_at_us()).bytes};
}

}  // namespace

Skip SkipOf(const Lane& lane, SkipCause cause, Range range, std::int64_t at_us) {
  return {lane.origin, cause, range.first,          range.last,
          at_us,       "",    lane.original_lane(), lane.purpose};
}

std::string Encode(std::span<const Skip> page) {
  Buffer frame;
  CompressList(page, frame);
  Builder builder;
  const auto list = CreateBytes(builder, frame.view());
  const auto origin = StoreOrigin(builder, page.front().origin);
  disk::SkipsBuilder record(builder);
  record.add_count(std::ssize(page));
  record.add_lane(page.front().lane);
  record.add_origin(origin);
  record.add_list(list);
  record.add_purpose(static_cast<std::uint8_t>(page.front().purpose));
  return FinishChecked(builder, record.Finish());
}

Result<SkipPage> DecodeSkips(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Skips>(entry.value));
  const Origin origin = LoadOrigin(*stored->origin());
  if (stored->list() == nullptr) {
    return SkipPage{{origin, stored->dead_letter() ? SkipCause::kDeadLetter : SkipCause::kAsText,
                     stored->first(), stored->last(), stored->at_us(),
                     flatbuffers::GetString(stored->cause()), LaneOf(entry.key)}};
  }
  Buffer content;
  RETURN_IF_ERROR(Decompress(View(stored->list()), kMaxBlockBytes, content));
  ASSIGN_OR_RETURN(const auto* list, OpenTable<disk::SkipList>(content.view()));
  SkipPage page;
  page.reserve(list->ranges()->size());
  for (const auto* range : *list->ranges()) {
    if (range->reason() >= list->reasons()->size()) break;
    page.push_back({origin, static_cast<SkipCause>(range->cause()), range->first(), range->last(),
                    range->at_us(), list->reasons()->Get(range->reason())->str(), stored->lane(),
                    static_cast<Purpose>(stored->purpose()), range->summarised_events()});
  }
  if (page.empty() || std::ssize(page) != stored->count()) {
    return Fail(Code::kDataLoss, "a list of skipped ranges contradicts itself");
  }
  return page;
}

Result<SkipCount> CountSkips(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Skips>(entry.value));
  return SkipCount{LaneOf(entry.key), LoadOrigin(*stored->origin()), stored->count()};
}

bool Merge(Skip& loss, const Skip& next) {
  if (next.cause != loss.cause || next.reason != loss.reason || next.lane != loss.lane ||
      next.first < loss.first || next.first > loss.last + 1 || loss.summary()) {
    return false;
  }
  loss.last = std::max(loss.last, next.last);
  loss.at_us = std::max(loss.at_us, next.at_us);
  return true;
}

std::vector<SkipPage> PageLosses(std::vector<Skip> losses) {
  std::ranges::sort(losses, {}, [](const Skip& s) { return std::tuple(s.lane, s.first, -s.last); });
  std::vector<SkipPage> pages;
  Sequence highest = kBeforeFirst;
  for (Skip& loss : losses) {
    const bool same_lane = !pages.empty() && pages.back().back().lane == loss.lane;
    // A page's key is its highest number, so a range that ends lower never begins a page.
    const bool begins_page =
        !same_lane || (pages.back().size() >= kLossesInAPage && loss.last > highest);
    highest = same_lane ? std::max(highest, loss.last) : loss.last;
    if (same_lane && Merge(pages.back().back(), loss)) continue;
    if (begins_page) pages.emplace_back();
    pages.back().push_back(std::move(loss));
  }
  return pages;
}

std::vector<Mutation> PutLosses(const SkipPage& page) {
  const std::string value = Encode(page);
  return {Put(kMetaSpace, KeyOf(Tag::kLoss, page), value),
          Put(kMetaSpace, KeyOf(Tag::kLossCopy, page), value)};
}

std::vector<Mutation> DeleteLosses(const SkipPage& page) {
  return {Delete(kMetaSpace, KeyOf(Tag::kLoss, page)),
          Delete(kMetaSpace, KeyOf(Tag::kLossCopy, page))};
}

Mutation PutListing(const std::string& space, Sequence key, const SkipPage& listing) {
  return Put(space, Key(Tag::kDeadLetterListing, listing.front().lane, key), Encode(listing));
}

Mutation PutGroup(const std::string& space, Sequence key, DeadLetterGroup group) {
  const std::string encoded_listing = Encode(group.listing);
  Builder builder(group.block.size() + encoded_listing.size() + 128);
  const auto block = CreateBytes(builder, std::exchange(group.block, {}));
  const auto listing = CreateBytes(builder, encoded_listing);
  return Put(space, Key(Tag::kDeadLetterGroup, group.listing.front().lane, key),
             FinishChecked(builder, disk::CreateDeadLetterGroup(builder, listing, block)));
}

Result<DeadLetterGroup> DecodeDeadLetterGroup(const Entry& entry) {
  if (TagOf(entry.key) == Tag::kVersion1DeadLetter) return DecodeVersion1DeadLetter(entry);
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::DeadLetterGroup>(entry.value));
  ASSIGN_OR_RETURN(SkipPage listing,
                   DecodeSkips({entry.key, std::string(View(stored->listing()))}));
  return DeadLetterGroup{std::move(listing), std::string(View(stored->block()))};
}

Mutation Put(const JournalRecord& journal) {
  Builder builder;
  return Put(kMetaSpace, Key(Tag::kJournal, 0),
             FinishChecked(builder,
                           disk::CreateJournal(builder, journal.resend_all, journal.first,
                                               journal.next, journal.bytes, journal.store_writes)));
}

Result<JournalRecord> DecodeJournal(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Journal>(entry.value));
  return JournalRecord{stored->resend_all(), stored->first(), stored->next(), stored->bytes(),
                       stored->store_writes()};
}

}  // namespace forebay::storage
