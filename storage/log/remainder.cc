#include "storage/log/remainder.h"

#include "schemas/log_generated.h"
#include "storage/log/checksum.h"

namespace forebay::storage {

std::string Encode(const Remainder& remainder) {
  const auto records = static_cast<std::uint32_t>(remainder.missing.size());
  std::vector<std::uint8_t> bits((records + 7) / 8);
  for (std::uint32_t i = 0; i < records; ++i) {
    if (remainder.missing[i]) bits[i / 8] |= 1U << (i % 8);
  }
  flatbuffers::FlatBufferBuilder builder;
  const auto consumer = builder.CreateString(remainder.consumer);
  const auto missing = builder.CreateVector(bits);
  return FinishChecked(builder, disk::CreateRemainder(builder, consumer, remainder.splitting,
                                                      remainder.routing, records, missing));
}

std::optional<Remainder> DecodeRemainder(std::string_view stored) {
  if (stored.empty()) return std::nullopt;
  const std::string aligned(stored);
  const disk::Remainder* read = OpenChecked<disk::Remainder>(aligned).value_or(nullptr);
  if (read == nullptr || read->missing()->size() != (read->records() + std::size_t{7}) / 8)
    return std::nullopt;
  Remainder remainder{flatbuffers::GetString(read->consumer()), read->splitting(), read->routing(),
                      std::vector<bool>(read->records())};
  for (std::uint32_t i = 0; i < read->records(); ++i)
    remainder.missing[i] = (read->missing()->Get(i / 8) >> (i % 8) & 1) != 0;
  return remainder;
}

}  // namespace forebay::storage
