// What bounds the broker. docs/mqtt-broker.md states each of these.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/clock.h"

namespace forebay::mqtt::broker {

constexpr std::size_t kMostConnections = 2048;
// Connections that have yet to log in. A TLS handshake holds about 45 KB.
constexpr std::size_t kMostStrangers = 256;
constexpr Duration kLoginTimeout = 20s;
constexpr Duration kLoginTimeoutInACrowd = 3s;

constexpr std::size_t kMostConnectBytes = 64 << 10;
constexpr std::size_t kMostPropertyBytes = 64 << 10;
// Of any packet but PUBLISH.
constexpr std::size_t kMostControlBytes = 256 << 10;
// Packets over the first size take turns, so that those in memory stay within the second.
constexpr std::size_t kLargePacketBytes = 64 << 10;
constexpr std::size_t kMostLargePacketBytes = 32 << 20;
constexpr Duration kLongestPauseInALargePacket = 30s;

constexpr std::size_t kMostFilterLevels = 64;
constexpr std::size_t kMostSubscriptions = 1000;  // of one session
constexpr std::size_t kMostSessions = 10'000;
// QoS 2 messages of all sessions that have had a PUBREC, and await their PUBREL. Past
// that, each session may still have the second number.
constexpr std::size_t kMostUnreleased = 1 << 17;
constexpr std::size_t kUnreleasedOfAnySession = 16;

// The Receive Maximum of its CONNACK.
constexpr std::uint16_t kMostUnacknowledged = 1024;
// Of messages that wait for room in the log. Past these, their senders are not read from.
constexpr std::size_t kMostHeldBytes = 256 << 10;
constexpr std::size_t kMostHeldBytesOfAll = 16 << 20;

// What waits for subscribers. One queue can take all retained messages.
constexpr std::size_t kMostQueuedBytes = 10 << 20;
constexpr std::size_t kMostQueuedBytesOfAll = 48 << 20;

// These two are stored in the log, and must stay a small share of its cap.
inline std::size_t MostRetainedBytes(std::int64_t log_size) {
  return std::min<std::int64_t>(8 << 20, log_size / 16);
}
inline std::size_t MostSessionBytes(std::int64_t log_size) {
  return std::min<std::int64_t>(16 << 20, log_size / 16);
}

}  // namespace forebay::mqtt::broker
