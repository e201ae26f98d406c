#include "storage/rocks/rocks_log_format.h"

#include <fmt/core.h>
#include <algorithm>
#include <bit>
#include <boost/crc.hpp>
#include <cstdint>

namespace forebay::storage {
namespace {

// A file is pages of frames: a masked CRC-32C of type and payload, a length, the type, the payload.
constexpr std::size_t kFramePageBytes = 32768;
constexpr std::size_t kHeaderBytes = 7;
constexpr char kFirstPart = 2;
constexpr char kMiddlePart = 3;
constexpr std::uint8_t kLastPart = 4;

std::uint32_t LittleEndian(std::string_view bytes) {
  std::uint32_t number = 0;
  for (std::size_t i = bytes.size(); i > 0; --i) {
    number = number << 8 | static_cast<std::uint8_t>(bytes[i - 1]);
  }
  return number;
}

using Crc32c = boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true>;

bool Matches(const Crc32c& crc, std::string_view frame) {
  return std::rotr(crc.checksum(), 15) + 0xA282EAD8 == LittleEndian(frame.substr(0, 4));
}

// The length that makes the checksum of the frame at the front of `page` come right, if any does.
std::size_t TrueLength(std::string_view page, std::size_t stated) {
  Crc32c crc;
  if (kHeaderBytes + stated <= page.size()) {
    crc.process_bytes(&page[kHeaderBytes - 1], 1 + stated);
    if (Matches(crc, page)) return stated;
    crc.reset();
  }
  for (std::size_t end = kHeaderBytes; end <= page.size(); ++end) {
    crc.process_byte(page[end - 1]);
    if (Matches(crc, page)) return end - kHeaderBytes;
  }
  return std::string_view::npos;
}

enum class Frame { kWhole, kWrongLength, kBroken };

template <typename Visit>
void ForEachFrame(std::string_view file, Visit visit) {
  for (std::size_t at = 0; at < file.size(); at += kFramePageBytes) {
    for (std::string_view page = file.substr(at, kFramePageBytes); page.size() >= kHeaderBytes;) {
      const std::size_t stated = LittleEndian(page.substr(4, 2));
      const std::size_t proven = TrueLength(page, stated);
      const bool fills_page = page[6] == kFirstPart || page[6] == kMiddlePart ||
                              page.starts_with(std::string(kHeaderBytes, '\0'));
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

bool HasForeignType(std::string_view file) {
  for (std::size_t at = 0; at < file.size(); at += kFramePageBytes) {
    for (std::string_view page = file.substr(at, kFramePageBytes); page.size() >= kHeaderBytes;) {
      if (static_cast<std::uint8_t>(page[6]) > kLastPart) return true;
      page.remove_prefix(std::min(page.size(), kHeaderBytes + LittleEndian(page.substr(4, 2))));
    }
  }
  return false;
}

std::size_t DamagedThrough(std::string_view file) {
  constexpr std::size_t kSectorBytes = 512;
  const std::size_t zeros_from = file.find_last_not_of('\0') + 1;
  const std::size_t sector = (zeros_from + kSectorBytes - 1) / kSectorBytes * kSectorBytes;
  const std::size_t torn_at = std::min(sector, file.size());
  std::size_t through = 0;
  ForEachFrame(file, [&](std::string_view payload, Frame frame) {
    const std::size_t start = payload.data() - file.data() - kHeaderBytes;
    const std::size_t stated_end = start + kHeaderBytes + LittleEndian(file.substr(start + 4, 2));
    const bool fits_page = (stated_end - 1) / kFramePageBytes == start / kFramePageBytes;
    const bool torn =
        frame == Frame::kBroken && (start >= zeros_from || (fits_page && stated_end > torn_at));
    if (frame != Frame::kWhole && !torn) through = start + kHeaderBytes + payload.size();
  });
  return through;
}

std::optional<std::size_t> EndOfCommit(std::string_view file, std::uint64_t commit) {
  // A put, and then its key and its value, each after its length.
  const std::string digits = std::to_string(commit);
  const std::string put = fmt::format("\1\1{}{:c}{}", kCommitsKey, digits.size(), digits);
  const std::size_t at = file.rfind(put);
  return at == std::string_view::npos ? std::nullopt : std::optional(at + put.size());
}

bool IsWholeThrough(std::string_view file, std::size_t bytes) {
  bool whole = bytes <= file.size();
  ForEachFrame(file.substr(0, bytes),
               [&](std::string_view /*payload*/, Frame frame) { whole &= frame == Frame::kWhole; });
  return whole;
}

}  // namespace forebay::storage
