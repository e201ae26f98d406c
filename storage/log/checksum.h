// Every stored value is a FlatBuffers table followed by its CRC-32.
#pragma once

#include <flatbuffers/flatbuffers.h>
#include <zlib.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay::storage {

inline std::uint32_t LittleEndianCrc(const void* data, std::size_t size) {
  return flatbuffers::EndianScalar(
      static_cast<std::uint32_t>(crc32_z(0, static_cast<const Bytef*>(data), size)));
}

template <typename Table>
std::string FinishChecked(flatbuffers::FlatBufferBuilder& builder,
                          flatbuffers::Offset<Table> root) {
  builder.Finish(root);
  const std::uint32_t crc = LittleEndianCrc(builder.GetBufferPointer(), builder.GetSize());
  std::string stored;
  stored.reserve(builder.GetSize() + sizeof crc);
  stored.append(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  stored.append(reinterpret_cast<const char*>(&crc), sizeof crc);
  return stored;
}

// The table points into `bytes`, which must be 8-byte aligned, as a std::string's are.
template <typename Table>
Result<const Table*> OpenTable(std::string_view bytes) {
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (!verifier.VerifyBuffer<Table>(nullptr)) return Fail(Code::kDataLoss, "malformed record");
  return flatbuffers::GetRoot<Table>(bytes.data());
}

inline bool ChecksumHolds(std::string_view stored) {
  std::uint32_t crc = 0;
  if (stored.size() < sizeof crc) return false;
  const std::size_t size = stored.size() - sizeof crc;
  std::memcpy(&crc, stored.data() + size, sizeof crc);
  return crc == LittleEndianCrc(stored.data(), size);
}

template <typename Table>
Result<const Table*> OpenChecked(std::string_view stored) {
  if (!ChecksumHolds(stored)) return Fail(Code::kDataLoss, "bad checksum");
  return OpenTable<Table>(stored.substr(0, stored.size() - sizeof(std::uint32_t)));
}

inline auto CreateBytes(flatbuffers::FlatBufferBuilder& builder, std::string_view bytes) {
  return builder.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
}

inline std::string_view BytesOf(const flatbuffers::FlatBufferBuilder& finished) {
  return {reinterpret_cast<const char*>(finished.GetBufferPointer()), finished.GetSize()};
}

inline std::string_view View(const flatbuffers::Vector<std::uint8_t>* bytes) {
  return {reinterpret_cast<const char*>(bytes->data()), bytes->size()};
}

}  // namespace forebay::storage
