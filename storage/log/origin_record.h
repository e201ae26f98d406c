// An Origin inside a stored table.
#pragma once

#include "schemas/log_generated.h"
#include "storage/log/lane.h"

namespace forebay::storage {

inline std::vector<std::string> LoadStrings(
    const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* stored) {
  std::vector<std::string> strings;
  if (stored == nullptr) return strings;
  for (const auto* string : *stored) strings.push_back(string->str());
  return strings;
}

inline auto StoreOrigin(flatbuffers::FlatBufferBuilder& builder, const Origin& origin) {
  const auto source = builder.CreateString(origin.source);
  const auto kind = builder.CreateString(origin.kind);
  const auto scope = builder.CreateVectorOfStrings(origin.scope);
  const auto partition = builder.CreateString(origin.partition);
  return disk::CreateOrigin(builder, source, kind, scope, partition,
                            origin.generation.created_at_ms, origin.generation.resets);
}

inline Origin LoadOrigin(const disk::Origin& stored) {
  using flatbuffers::GetString;
  return {GetString(stored.source()),
          GetString(stored.kind()),
          LoadStrings(stored.scope()),
          GetString(stored.partition()),
          {stored.created_at_ms(), stored.resets()}};
}

}  // namespace forebay::storage
