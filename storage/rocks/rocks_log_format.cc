#include "storage/rocks/rocks_log_format.h"

#include <algorithm>
#include <boost/crc.hpp>
#include <cstdint>

namespace forebay::storage {
namespace {

// A file is pages of frames: a masked CRC-32C of type and payload, a length, the type, the payload.
constexpr std::size_t kFramePageBytes = 32768;
constexpr std::size_t kHeaderBytes = 7;
constexpr char kFirstPart = 2;
constexpr char kMiddlePart = 3;

std::uint32_t LittleEndian(std::string_view bytes) {
  std::uint32_t number = 0;
  for (std::size_t i = bytes.size(); i > 0; --i) {
    number = number << 8 | static_cast<std::uint8_t>(bytes[i - 1]);
  }
  return number;
}

// The length that makes the checksum of the frame at the front of `page` come right, if any does.
std::size_t TrueLength(std::string_view page) {
  const std::uint32_t stored = LittleEndian(page.substr(0, 4));
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  for (std::size_t end = kHeaderBytes; end <= page.size(); ++end) {
    crc.process_byte(page[end - 1]);
    const std::uint32_t sum = crc.checksum();
    if (((sum >> 15) | (sum << 17)) + 0xA282EAD8 == stored) return end - kHeaderBytes;
  }
  return std::string_view::npos;
}

enum class Frame { kWhole, kWrongLength, kBroken };

template <typename Visit>
void ForEachFrame(std::string_view file, Visit visit) {
  for (std::size_t at = 0; at < file.size(); at += kFramePageBytes) {
    for (std::string_view page = file.substr(at, kFramePageBytes); page.size() >= kHeaderBytes;) {
      const std::size_t stated = LittleEndian(page.substr(4, 2));
      const std::size_t proven = TrueLength(page);
      const bool fills_page = page[6] == kFirstPart || page[6] == kMiddlePart;
      const std::size_t length =
          proven < page.size() ? proven : (fills_page ? page.size() : stated);
      const std::string_view payload = page.substr(kHeaderBytes, length);
      visit(payload, proven >= page.size() ? Frame::kBroken
                     : proven == stated    ? Frame::kWhole
                                           : Frame::kWrongLength);
      page.remove_prefix(kHeaderBytes + payload.size());
    }
  }
}

}  // namespace

std::string Unframe(std::string_view file) {
  std::string content;
  content.reserve(file.size());
  ForEachFrame(file, [&](std::string_view payload, Frame /*frame*/) { content += payload; });
  return content;
}

bool HasDamagedLength(std::string_view file) {
  bool found = false;
  ForEachFrame(file, [&](std::string_view /*payload*/, Frame frame) {
    found |= frame == Frame::kWrongLength;
  });
  return found;
}

std::uint64_t LastPageAt(std::uint64_t file_size) {
  return (std::max<std::uint64_t>(file_size, 1) - 1) / kFramePageBytes * kFramePageBytes;
}

bool IsWholeThrough(std::string_view file, std::size_t bytes) {
  bool whole = bytes <= file.size();
  ForEachFrame(file.substr(0, bytes),
               [&](std::string_view /*payload*/, Frame frame) { whole &= frame == Frame::kWhole; });
  return whole;
}

}  // namespace forebay::storage
