#include "formats/avro/container.h"

#include <google/protobuf/io/coded_stream.h>
#include <snappy.h>
#include <zlib.h>

#include "base/unzip.h"

namespace forebay::avro {
namespace {

constexpr std::int64_t kMarkerBytes = 16;

Status Broken() { return Invalid("the Avro container is cut short or damaged"); }
Status TooMuch() {
  return Fail(Code::kOutOfRange, "the Avro container unzips to more than 16 MiB");
}

// The block ends with a CRC-32 of what it unzips to, with the most significant byte first.
Result<std::string> FromSnappy(std::string_view block, std::size_t room) {
  constexpr std::size_t kCrcBytes = 4;
  std::size_t size = 0;
  if (block.size() < kCrcBytes || !snappy::GetUncompressedLength(block.data(), block.size(), &size))
    return Broken();
  if (size > room) return TooMuch();
  std::string out;
  if (!snappy::Uncompress(block.data(), block.size() - kCrcBytes, &out)) return Broken();
  std::uint32_t crc = 0;
  for (const char byte : block.substr(block.size() - kCrcBytes))
    crc = crc << 8 | static_cast<unsigned char>(byte);
  if (crc != crc32_z(0, reinterpret_cast<const Bytef*>(out.data()), out.size())) return Broken();
  return out;
}

}  // namespace

Result<Container> Container::Open(std::string_view bytes) {
  Container file;
  file.rest_ = bytes.substr(4);
  while (true) {
    ASSIGN_OR_RETURN(std::int64_t entries, file.TakeLong());
    if (entries == 0) break;
    // A negative count is followed by a size in bytes.
    if (entries < 0) RETURN_IF_ERROR(file.TakeLong().status());
    for (; entries != 0; entries += entries < 0 ? 1 : -1) {
      ASSIGN_OR_RETURN(const std::string_view key, file.TakeSizedBytes());
      ASSIGN_OR_RETURN(const std::string_view value, file.TakeSizedBytes());
      if (key == "avro.schema") file.schema_ = value;
      if (key == "avro.codec") file.codec_ = value;
    }
  }
  ASSIGN_OR_RETURN(file.marker_, file.TakeBytes(kMarkerBytes));
  return file;
}

Result<Container::Block> Container::TakeBlock() {
  Block block;
  ASSIGN_OR_RETURN(block.count, TakeLong());
  ASSIGN_OR_RETURN(block.datums, TakeSizedBytes());
  if (block.count < 0 || TakeBytes(kMarkerBytes).value_or("") != marker_) return Broken();
  if (codec_ == "null") return block;
  ASSIGN_OR_RETURN(unzipped_, Unzipped(block.datums));
  room_ -= unzipped_.size();
  block.datums = unzipped_;
  return block;
}

Result<std::string> Container::Unzipped(std::string_view block) const {
  if (codec_ == "snappy") return FromSnappy(block, room_);
  if (codec_ != "deflate" && codec_ != "zstandard")
    return Invalid("the Avro container's codec is none of null, deflate, snappy and zstandard");
  Result<std::string> out =
      Unzip(codec_ == "deflate" ? Compression::kDeflateBlock : Compression::kZstd, block, room_);
  if (out.ok()) return out;
  return out.status().code() == Code::kOutOfRange ? TooMuch() : Broken();
}

// Avro's long is protobuf's sint64.
Result<std::int64_t> Container::TakeLong() {
  const std::string_view front = rest_.substr(0, 10);
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(front.data()),
                                               static_cast<int>(front.size()));
  std::uint64_t zigzag = 0;
  if (!input.ReadVarint64(&zigzag)) return Broken();
  rest_.remove_prefix(input.CurrentPosition());
  return static_cast<std::int64_t>((zigzag >> 1) ^ -(zigzag & 1));
}

Result<std::string_view> Container::TakeBytes(std::int64_t size) {
  if (size < 0 || size > std::ssize(rest_)) return Broken();
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

Result<std::string_view> Container::TakeSizedBytes() {
  ASSIGN_OR_RETURN(const std::int64_t size, TakeLong());
  return TakeBytes(size);
}

}  // namespace forebay::avro
