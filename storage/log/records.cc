#include "storage/log/records.h"

#include <algorithm>

#include "base/text.h"
#include "storage/log/checksum.h"
#include "storage/log/origin_record.h"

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

void ApplyRenames(const std::vector<Rename>& renames, LaneId lane, Origin& origin) {
  for (const Rename& rename : renames) {
    if (lane < rename.below_lane && origin.source == rename.from &&
        (rename.scope.empty() ||
         std::ranges::equal(rename.scope, origin.scope, EqualIgnoringCase))) {
      origin.source = rename.to;
    }
  }
}

void ToggleKeyChecksum(std::string_view key, std::string& value) {
  const std::uint32_t crc = LittleEndianCrc(key.data(), key.size());
  for (std::size_t i = 0; i < sizeof crc && value.size() >= sizeof crc; ++i) {
    value[value.size() - sizeof crc + i] ^= reinterpret_cast<const char*>(&crc)[i];
  }
}

Mutation Put(std::string space, std::string key, std::string value) {
  ToggleKeyChecksum(key, value);
  return {Mutation::Kind::kPut, std::move(space), std::move(key), std::move(value)};
}

Mutation Put(const StoreRecord& store) {
  Builder builder;
  std::vector<flatbuffers::Offset<disk::Rename>> renames;
  for (const Rename& rename : store.renames) {
    const auto from = builder.CreateString(rename.from);
    const auto to = builder.CreateString(rename.to);
    renames.push_back(disk::CreateRename(builder, from, to, rename.below_lane,
                                         builder.CreateVectorOfStrings(rename.scope)));
  }
  return Put(kMetaSpace, Key(Tag::kStore, 0),
             FinishChecked(builder, disk::CreateStoreDirect(builder, store.format_version,
                                                            store.id.c_str(), store.next_lane,
                                                            &renames, store.forgotten_sources)));
}

Mutation Put(const Lane& lane, const IndexEntry& entry) {
  Builder builder(128);
  const disk::Extent extent(entry.extent.after, entry.extent.last, entry.extent.events,
                            entry.extent.received_at_us);
  return Put(BlockSpace(lane), Key(Tag::kIndex, lane.id, entry.extent.last),
             FinishChecked(builder, disk::CreateIndexEntry(
                                        builder, &extent, entry.events_before, entry.bytes_before,
                                        entry.last_received_at_us, entry.file_deleted)));
}

Mutation Put(const Receipt& receipt) {
  Builder builder;
  return Put(kMetaSpace, Key(Tag::kReceipt, receipt.digest, receipt.range.last),
             FinishChecked(builder, disk::CreateReceipt(builder, receipt.range.first)));
}

void AddToSummary(const Mutation& put, std::string& summary) {
  summary += static_cast<char>(put.key.size());
  summary += put.key;
  std::size_t size = put.value.size();
  for (; size >= 0x80; size >>= 7) summary += static_cast<char>(size | 0x80);
  summary += static_cast<char>(size);
  summary += put.value;
  // The witness rewrites only the pages that differ. With padding, a record that grows a little
  // does not move all those after it.
  constexpr std::size_t kSlotBytes = 64;
  summary.resize((summary.size() + kSlotBytes - 1) / kSlotBytes * kSlotBytes);
}

Result<StoreRecord> DecodeStore(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Store>(entry.value));
  StoreRecord store{stored->format_version(), GetString(stored->id()), stored->next_lane()};
  store.forgotten_sources = stored->forgotten_sources();
  if (stored->renames() == nullptr) return store;
  for (const auto* rename : *stored->renames()) {
    store.renames.push_back({GetString(rename->from()), GetString(rename->to()),
                             rename->below_lane(), LoadStrings(rename->scope())});
  }
  return store;
}

Result<IndexEntry> DecodeIndexEntry(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::IndexEntry>(entry.value));
  const disk::Extent& extent = *stored->extent();
  return IndexEntry{{extent.after(), extent.last(), extent.events(), extent.received_at_us()},
                    stored->events_before(),
                    stored->bytes_before(),
                    stored->last_received_at_us(),
                    stored->file_deleted()};
}

Result<Receipt> DecodeReceipt(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Receipt>(entry.value));
  return Receipt{LaneOf(entry.key), {stored->first(), SequenceOf(entry.key)}};
}

}  // namespace forebay::storage
