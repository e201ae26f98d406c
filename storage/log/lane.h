// The log's vocabulary: lanes, their positions, and what a lane passes without an ack.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace forebay::storage {

using Sequence = std::int64_t;
constexpr Sequence kBeforeFirst = -1;
constexpr Sequence kLastPossible = std::numeric_limits<Sequence>::max() - 1;

// The last sequence number to have reached a stage. Mixing two stages does not compile.
template <typename Stage>
struct Position {
  Sequence sequence = kBeforeFirst;
  bool operator==(const Position&) const = default;
  std::strong_ordering operator<=>(const Position& other) const {
    return sequence <=> other.sequence;
  }
};
using Durable = Position<struct DurableStage>;            // synced to disk
using Acked = Position<struct AckedStage>;                // acknowledged, or skipped on record
using Checkpointed = Position<struct CheckpointedStage>;  // recorded away from this box
using Truncated = Position<struct TruncatedStage>;        // deleted

// Sequence numbers compare only within one generation. Of two, the one with more resets is newer.
struct Generation {
  std::int64_t created_at_ms = 0;
  std::int64_t resets = 0;
  bool operator==(const Generation&) const = default;
};

// Where a lane's events came from. The log stores `kind` and `scope` without interpreting them.
struct Origin {
  std::string source;
  std::string kind;
  std::vector<std::string> scope;
  std::string partition;
  Generation generation;
  bool operator==(const Origin&) const = default;
};

// How far delivery has come.
struct Progress {
  Acked acked;
  std::string label;                      // the source's own name for the event at `acked`
  std::vector<Sequence> delivered_ahead;  // acknowledged out of turn, around a refused row
  std::int64_t bad_in_a_row = 0;          // dead letters since the last acknowledged row
  // Leaves no label and no run of bad events.
  void MoveTo(Sequence through) {
    std::erase_if(delivered_ahead, [through](Sequence ahead) { return ahead <= through; });
    *this = {.acked = {through}, .delivered_ahead = std::move(delivered_ahead)};
  }
  bool operator==(const Progress&) const = default;
};

// Acknowledged events that are not truncated yet, and since when at the latest.
struct Kept {
  Sequence through = kBeforeFirst;
  std::int64_t acked_by_us = 0;
};

// The command that filled a resend lane, if one did. These numbers are stored.
enum class Copy : std::uint8_t { kNone, kReplay, kImport };

using LaneId = std::uint64_t;

// One unbroken run of a partition, covering (start, durable].
struct Lane {
  LaneId id = 0;
  Origin origin;
  bool resend = false;  // holds events that another lane has passed; goes away once drained
  Sequence start = kBeforeFirst;
  Durable durable;
  Progress progress;
  Checkpointed checkpointed;
  Truncated truncated;
  std::int64_t appended_events = 0;
  std::int64_t appended_bytes = 0;
  bool closed = false;      // a later lane reads its partition now
  bool renumbered = false;  // the source may have given its numbers to other events
  // For a lane that fetches damaged events again: the lane that passed them, and the last of them.
  LaneId parent = 0;
  Sequence fetch_through = kBeforeFirst;
  Copy copy = Copy::kNone;
  std::vector<Kept> kept;
  // Where relays share partitions: the epoch of the last lease that it was read under.
  std::int64_t epoch = 0;
  bool given_up = false;  // that lease was handed over or lost
  bool retired = false;   // a later lane goes on from another relay's checkpoint

  // The lane whose checkpoint carries this one's skips.
  LaneId carrier() const { return parent != 0 ? parent : id; }
  // Roughly what the lane has between its truncated and acked positions.
  std::int64_t delivered_bytes() const {
    if (appended_events == 0) return 0;
    const std::int64_t events =
        std::min(progress.acked.sequence - truncated.sequence, appended_events);
    return events * (appended_bytes / appended_events);
  }
  bool drained() const { return progress.acked.sequence == durable.sequence; }
  bool wants_fetching() const { return durable.sequence < fetch_through; }
  bool finished() const {
    return truncated.sequence == durable.sequence &&
           (resend ? !wants_fetching() : retired && checkpointed.sequence == durable.sequence);
  }
};

constexpr std::uint32_t kFormatVersion = 1;

struct StoreRecord {
  std::uint32_t format_version = kFormatVersion;
  std::string id;
  LaneId next_lane = 1;
};

struct Backlog {
  std::int64_t events = 0;
  std::int64_t bytes = 0;  // as stored
  std::optional<std::int64_t> oldest_received_at_us;
};

// The range [first, last] was passed without an ack: it is a dead letter, or else it is lost.
struct Skip {
  Origin origin;
  bool dead_letter = false;
  Sequence first = 0;
  Sequence last = 0;
  std::string cause;
  std::int64_t at_us = 0;
};

struct Range {
  Sequence first = 0;
  Sequence last = kBeforeFirst;
};

// The parts of `whole` that none of `taken` covers, in order.
template <typename Ranged>
std::vector<Range> Outside(std::vector<Ranged> taken, Range whole) {
  std::ranges::sort(taken, {}, &Ranged::first);
  std::vector<Range> left;
  for (const Ranged& other : taken) {
    const Sequence last = std::min(other.first - 1, whole.last);
    if (whole.first <= last) left.push_back({whole.first, last});
    whole.first = std::max(whole.first, other.last + 1);
  }
  if (whole.first <= whole.last) left.push_back(whole);
  return left;
}

// A range was imported, and its last event had this digest.
struct Receipt {
  std::uint64_t digest = 0;
  Range range;
};

struct DeadLetter {
  LaneId lane = 0;
  Sequence sequence = 0;
  Origin origin;
  std::string reason;
  std::int64_t at_us = 0;
  std::int64_t received_at_us = 0;
  std::string event;     // as received
  bool damaged = false;  // the event is gone, and only its listing is left
};

}  // namespace forebay::storage
