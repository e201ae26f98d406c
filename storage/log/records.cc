#include "storage/log/records.h"

#include "schemas/log_generated.h"
#include "storage/log/checksum.h"

namespace forebay::storage {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
using flatbuffers::GetString;

void AppendBigEndian(std::uint64_t number, std::string& out) {
  for (int shift = 56; shift >= 0; shift -= 8) out.push_back(static_cast<char>(number >> shift));
}

std::uint64_t ReadBigEndian(std::string_view key, std::size_t at) {
  FOREBAY_CHECK(key.size() == kKeySize);
  std::uint64_t number = 0;
  for (const char byte : key.substr(at, 8)) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

auto Store(Builder& builder, const Origin& origin) {
  const auto source = builder.CreateString(origin.source);
  const auto kind = builder.CreateString(origin.kind);
  const auto scope = builder.CreateVectorOfStrings(origin.scope);
  const auto partition = builder.CreateString(origin.partition);
  return disk::CreateOrigin(builder, source, kind, scope, partition,
                            origin.generation.created_at_ms, origin.generation.resets);
}

Origin Load(const disk::Origin& stored) {
  Origin origin{.source = GetString(stored.source()),
                .kind = GetString(stored.kind()),
                .partition = GetString(stored.partition()),
                .generation = {stored.created_at_ms(), stored.resets()}};
  if (stored.scope() != nullptr) {
    for (const auto* part : *stored.scope()) origin.scope.push_back(part->str());
  }
  return origin;
}

}  // namespace

std::string SourceOf(const std::string& space) {
  const std::size_t slash = space.find('/');
  return slash == std::string::npos ? "" : space.substr(slash + 1);
}

std::string Key(Tag tag, LaneId lane, Sequence sequence) {
  std::string key(1, static_cast<char>(tag));
  AppendBigEndian(lane, key);
  AppendBigEndian(static_cast<std::uint64_t>(sequence) + 1, key);
  return key;
}

LaneId LaneOf(std::string_view key) { return ReadBigEndian(key, 1); }

Sequence SequenceOf(std::string_view key) {
  return static_cast<Sequence>(ReadBigEndian(key, 9) - 1);
}

KeyRange Keys(Tag tag, LaneId lane, Sequence after, Sequence through) {
  return {Key(tag, lane, after + 1), Key(tag, lane, through + 1)};
}

KeyRange AllKeys(Tag tag) {
  return {std::string(1, static_cast<char>(tag)),
          std::string(1, static_cast<char>(static_cast<char>(tag) + 1))};
}

std::string Encode(const StoreRecord& store) {
  Builder builder;
  return FinishChecked(builder, disk::CreateStoreDirect(builder, store.format_version,
                                                        store.id.c_str(), store.next_lane));
}

std::string Encode(const Lane& lane) {
  Builder builder;
  const Progress& progress = lane.progress;
  std::vector<disk::Kept> kept;
  kept.reserve(lane.kept.size());
  for (const Kept& mark : lane.kept) kept.emplace_back(mark.through, mark.acked_by_us);
  return FinishChecked(
      builder,
      disk::CreateLaneDirect(
          builder, Store(builder, lane.origin), lane.resend, lane.start, lane.durable.sequence,
          progress.acked.sequence, lane.checkpointed.sequence, lane.truncated.sequence,
          progress.label.c_str(), &progress.delivered_ahead, progress.bad_in_a_row,
          lane.appended_events, lane.appended_bytes, lane.closed, lane.parent, lane.fetch_through,
          lane.renumbered, static_cast<std::uint8_t>(lane.copy), kept.empty() ? nullptr : &kept,
          lane.epoch, lane.given_up, lane.retired));
}

std::string Encode(const IndexEntry& entry) {
  Builder builder(128);
  const disk::Extent extent(entry.extent.after, entry.extent.last, entry.extent.events,
                            entry.extent.received_at_us);
  return FinishChecked(
      builder, disk::CreateIndexEntry(builder, &extent, entry.events_before, entry.bytes_before));
}

std::string Encode(const Skip& skip) {
  Builder builder;
  return FinishChecked(
      builder, disk::CreateSkipDirect(builder, Store(builder, skip.origin), skip.dead_letter,
                                      skip.first, skip.last, skip.cause.c_str(), skip.at_us));
}

std::string Encode(const DeadLetter& letter) {
  Builder builder(letter.event.size() + 1024);
  const auto event = CreateBytes(builder, letter.event);
  const auto origin = Store(builder, letter.origin);
  const auto reason = builder.CreateString(letter.reason);
  return FinishChecked(builder, disk::CreateDeadLetter(builder, origin, reason, letter.at_us,
                                                       letter.received_at_us, event));
}

void ToggleTie(std::string_view key, std::string& value) {
  const std::uint32_t crc = LittleEndianCrc(key.data(), key.size());
  for (std::size_t i = 0; i < sizeof crc && value.size() >= sizeof crc; ++i) {
    value[value.size() - sizeof crc + i] ^= reinterpret_cast<const char*>(&crc)[i];
  }
}

Mutation Put(std::string space, std::string key, std::string value) {
  ToggleTie(key, value);
  return {Mutation::Kind::kPut, std::move(space), std::move(key), std::move(value)};
}

Mutation Put(const StoreRecord& store) {
  return Put(kMetaSpace, Key(Tag::kStore, 0), Encode(store));
}
Mutation Put(const Lane& lane) { return Put(kMetaSpace, Key(Tag::kLane, lane.id), Encode(lane)); }

Mutation Put(const Receipt& receipt) {
  Builder builder;
  return Put(kMetaSpace, Key(Tag::kReceipt, receipt.digest, receipt.range.last),
             FinishChecked(builder, disk::CreateReceipt(builder, receipt.range.first)));
}

std::vector<Mutation> Puts(LaneId lane, const Skip& loss) {
  return {Put(kMetaSpace, Key(Tag::kLoss, lane, loss.last), Encode(loss)),
          Put(kMetaSpace, Key(Tag::kLossCopy, lane, loss.last), Encode(loss))};
}

std::vector<Mutation> Puts(const DeadLetter& letter) {
  const std::string space = DeadLetterSpace(letter.origin.source);
  std::vector<Mutation> puts = {Put(
      space, Key(Tag::kDeadLetterListing, letter.lane, letter.sequence), Encode(SkipOf(letter)))};
  puts.push_back(Put(space, Key(Tag::kDeadLetter, letter.lane, letter.sequence), Encode(letter)));
  return puts;
}

void AddToSummary(std::string_view key, std::string_view tied_value, std::string& summary) {
  summary += static_cast<char>(key.size());
  summary += key;
  std::size_t size = tied_value.size();
  for (; size >= 0x80; size >>= 7) summary += static_cast<char>(size | 0x80);
  summary += static_cast<char>(size);
  summary += tied_value;
}

Skip SkipOf(const DeadLetter& letter) {
  return {letter.origin, true, letter.sequence, letter.sequence, letter.reason, letter.at_us};
}

Result<StoreRecord> DecodeStore(const std::string& value) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Store>(value));
  return StoreRecord{stored->format_version(), GetString(stored->id()), stored->next_lane()};
}

Result<Lane> DecodeLane(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Lane>(entry.value));
  Lane lane{.id = LaneOf(entry.key),
            .origin = Load(*stored->origin()),
            .resend = stored->resend(),
            .start = stored->start(),
            .durable = {stored->durable()},
            .progress = {.acked = {stored->acked()},
                         .label = GetString(stored->acked_label()),
                         .bad_in_a_row = stored->bad_in_a_row()},
            .checkpointed = {stored->checkpointed()},
            .truncated = {stored->truncated()},
            .appended_events = stored->appended_events(),
            .appended_bytes = stored->appended_bytes(),
            .closed = stored->closed(),
            .renumbered = stored->renumbered(),
            .parent = stored->parent(),
            .fetch_through = stored->fetch_through(),
            .copy = static_cast<Copy>(stored->copy()),
            .epoch = stored->epoch(),
            .given_up = stored->given_up(),
            .retired = stored->retired()};
  if (const auto* kept = stored->kept()) {
    for (const auto* mark : *kept) lane.kept.push_back({mark->through(), mark->acked_by_us()});
  }
  if (const auto* ahead = stored->delivered_ahead()) {
    for (const Sequence sequence : *ahead) lane.progress.delivered_ahead.push_back(sequence);
  }
  return lane;
}

Result<IndexEntry> DecodeIndexEntry(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::IndexEntry>(entry.value));
  const disk::Extent& extent = *stored->extent();
  return IndexEntry{{extent.after(), extent.last(), extent.events(), extent.received_at_us()},
                    stored->events_before(),
                    stored->bytes_before()};
}

Result<Receipt> DecodeReceipt(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Receipt>(entry.value));
  return Receipt{LaneOf(entry.key), {stored->first(), SequenceOf(entry.key)}};
}

Result<Skip> DecodeSkip(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Skip>(entry.value));
  return Skip{Load(*stored->origin()), stored->dead_letter(),      stored->first(),
              stored->last(),          GetString(stored->cause()), stored->at_us()};
}

Result<DeadLetter> DecodeDeadLetter(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::DeadLetter>(entry.value));
  return DeadLetter{.lane = LaneOf(entry.key),
                    .sequence = SequenceOf(entry.key),
                    .origin = Load(*stored->origin()),
                    .reason = GetString(stored->reason()),
                    .at_us = stored->at_us(),
                    .received_at_us = stored->received_at_us(),
                    .event = std::string(View(stored->event()))};
}

}  // namespace forebay::storage
