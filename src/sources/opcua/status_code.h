#pragma once

#include <cstdint>
#include <string>

namespace forebay::opcua {

// The upper half names it, beginning with two bits of severity. The lower half has flags.
using StatusCode = std::uint32_t;

constexpr StatusCode kBadUserAccessDenied = 0x801F0000;
constexpr StatusCode kBadNodeIdInvalid = 0x80330000;
constexpr StatusCode kBadNodeIdUnknown = 0x80340000;
constexpr StatusCode kBadAttributeIdInvalid = 0x80350000;
constexpr StatusCode kBadNotReadable = 0x803A0000;
constexpr StatusCode kBadTooManyMonitoredItems = 0x80DB0000;
// On the first value after those that a full queue has dropped.
constexpr StatusCode kOverflowFlags = 0x480;

inline bool IsBad(StatusCode status) { return status >> 31 != 0; }
inline bool IsUncertain(StatusCode status) { return status >> 30 == 1; }
// True if the node is gone or closed to us, and not only its value bad for now.
inline bool IsFaultOfNode(StatusCode status) {
  const StatusCode name = status & 0xFFFF0000;
  return name == kBadNodeIdUnknown || name == kBadNodeIdInvalid || name == kBadAttributeIdInvalid ||
         name == kBadNotReadable || name == kBadUserAccessDenied;
}

// As in "BadNodeIdUnknown". Flags follow as in "Good+0x0480". A code with no name is in hex.
std::string StatusName(StatusCode status);

}  // namespace forebay::opcua
