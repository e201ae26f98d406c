#include "storage/log/memos.h"

#include "base/crypto.h"
#include "schemas/log_generated.h"
#include "storage/log/checksum.h"

namespace forebay::storage {
namespace {

Result<Memo> DecodeMemo(const Entry& entry) {
  ASSIGN_OR_RETURN(const auto* stored, OpenChecked<disk::Memo>(entry.value));
  return Memo{static_cast<std::uint64_t>(SequenceOf(entry.key)),
              std::string(View(stored->value()))};
}

}  // namespace

Memos Memos::Of(std::string_view topic, std::string_view owner) {
  return Memos(Digest(fmt::format("{} of {}", topic, owner)));
}

std::string Memos::KeyOf(std::uint64_t name) const {
  return Key(Tag::kMemo, owner_, static_cast<Sequence>(name));
}

Mutation Memos::Put(const Memo& memo) const {
  flatbuffers::FlatBufferBuilder builder;
  const auto value = CreateBytes(builder, memo.value);
  return storage::Put(kMetaSpace, KeyOf(memo.name),
                      FinishChecked(builder, disk::CreateMemo(builder, value)));
}

Mutation Memos::Delete(std::uint64_t name) const {
  return storage::Delete(kMetaSpace, KeyOf(name));
}

Status Memos::ForEach(const LogReader& reader, const std::function<void(Memo)>& visit) const {
  return reader.ForEach(kMetaSpace, {KeyOf(0), KeyOf(NameOf(~std::uint64_t{0}) + 1)}, &DecodeMemo,
                        [&](Memo memo) {
                          visit(std::move(memo));
                          return Ok();
                        });
}

bool Memos::Has(const LogReader& reader, std::uint64_t name) const {
  return reader.Get(kMetaSpace, KeyOf(name)).value_or(std::nullopt).has_value();
}

std::uint64_t Memos::NameOf(std::string_view key) { return NameOf(Digest(key)); }

}  // namespace forebay::storage
