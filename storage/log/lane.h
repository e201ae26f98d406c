// A lane is one unbroken run of a partition's events. This header has its record and its positions.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/log/range.h"
#include "storage/log/time_shifts.h"

namespace forebay::storage {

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
using Acked = Position<struct AckedStage>;                // acknowledged, or recorded as skipped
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

// True if a sequence number means the same event in both. An operator's reset does not change that.
bool SameNumbering(const Origin& a, const Origin& b);

// Why a lane exists. These numbers are stored.
enum class Purpose : std::uint8_t {
  kIntake = 0,   // holds what a source receives
  kReplay = 1,   // holds copies of delivered events, from `wal replay`
  kImport = 2,   // holds another log's events, from `wal import`
  kRetry = 3,    // holds dead letters that are being sent again
  kRefetch = 4,  // holds events that were damaged in another lane and read from the source again
};

// Only an intake lane ever leaves kOpen. These numbers are stored.
enum class LaneState : std::uint8_t {
  kOpen = 0,
  kHandedOver = 1,  // another relay reads the partition; the lane reopens if this one gets it back
  kSuperseded = 2,  // ended: a later generation of the partition has its own lane
  kRetired = 3,     // ended: reading goes on elsewhere, in the same generation
};

bool MayMove(LaneState from, LaneState to);

using LaneId = std::uint64_t;

// What became of some events, as one consumer saw them.
struct Outcomes {
  std::int64_t delivered = 0;     // its table has acknowledged at least one row of each
  std::int64_t filtered = 0;      // they had no record for its table
  std::int64_t dead_letters = 0;  // an event can be delivered in part, and a dead letter too
  std::int64_t partial = 0;       // those that are both
  std::int64_t routed = 0;        // of the own table's `filtered`: those that a route takes

  std::int64_t events() const { return delivered + filtered + dead_letters - partial; }
  Outcomes& operator+=(const Outcomes& more) {
    delivered += more.delivered;
    filtered += more.filtered;
    dead_letters += more.dead_letters;
    partial += more.partial;
    routed += more.routed;
    return *this;
  }
  bool operator==(const Outcomes&) const = default;
};

// How far one consumer has come in one lane.
struct Cursor {
  std::string consumer;  // empty for the source's own table
  Acked acked;
  std::string label;              // the source's own name for the event at `acked`
  std::vector<Range> ahead;       // acknowledged beyond `acked`; in order, and not adjacent
  std::int64_t bad_in_a_row = 0;  // dead letters since the last acknowledged row
  std::uint64_t rules = 0;        // as in Consumer, when it came this far

  // Dead letters are stored by lane id and sequence number. So a cursor that may pass an event
  // which another has passed, or which it has passed itself, stores its letters under an id of its
  // own.
  static constexpr LaneId kUnderTheLanesId = 0;
  static constexpr LaneId kNeedsAnId = ~LaneId{0};
  LaneId letter_lane = kUnderTheLanesId;

  // The first records of the event after `acked` need not be sent again, as long as the config keys
  // that this is a digest of stay the same.
  struct Begun {
    std::int64_t records = 0;
    std::uint64_t keys = 0;
    bool operator==(const Begun&) const = default;
  } begun;

  // Of the events after `counted_after` that it has passed, in turn or ahead. Heartbeats report it.
  Outcomes outcomes;
  Sequence counted_after = kBeforeFirst;

  // Clears the label, the count of bad events and `begun`.
  void MoveTo(Sequence through);
  void AddAhead(Range range);
  bool IsAhead(Sequence sequence) const { return Contains(ahead, sequence); }
  bool operator==(const Cursor&) const = default;
};

// The events up to `through` were acknowledged by this time, and are not truncated yet.
struct Kept {
  Sequence through = kBeforeFirst;
  std::int64_t acked_by_us = 0;
  bool operator==(const Kept&) const = default;
};

// The blocks in (after, last] were deleted before any cursor reached them.
struct Evicted {
  Sequence after = kBeforeFirst;
  Sequence last = kBeforeFirst;
  std::int64_t events = 0;
  std::int64_t bytes = 0;
};

// It covers (start, durable], and leaves the store once it is finished.
struct Lane {
  LaneId id = 0;
  Origin origin;
  Purpose purpose = Purpose::kIntake;
  LaneState state = LaneState::kOpen;

  Sequence start = kBeforeFirst;
  Durable durable;
  std::vector<Cursor> cursors = {{}};  // one for each consumer; never empty
  std::int64_t cursors_revision =
      0;  // rises when the consumers change, which can take cursors back
  Checkpointed checkpointed;
  Truncated truncated;

  // What it takes on disk.
  struct Contents {
    std::string stored_under;  // the source's name when the lane was opened
    std::int64_t appended_events = 0;
    std::int64_t appended_bytes = 0;
    Sequence repacked_through = kBeforeFirst;
    std::int64_t repack_saved_bytes = 0;
    std::vector<Evicted> evicted;  // in order, and not yet truncated
    std::vector<Kept> kept;
    // What was appended since the log was opened, before compression. This is not stored.
    std::int64_t fresh_event_bytes = 0;
  } contents;

  TimeShifts times;

  // Of an intake lane.
  struct Reading {
    std::int64_t epoch = 0;               // where relays share partitions, that of its last lease
    Sequence read_before = kBeforeFirst;  // the furthest that earlier lanes of this numbering read
    bool renumbered = false;              // the source may have given its numbers to other events
    bool checkpoint_accepted = false;     // the checkpoint store has accepted a position of it
    bool replicated = false;  // the source has a copy elsewhere that it can fail over to
    // Tells the event at `durable` from another with its number; 0 if there is none to tell.
    std::uint64_t fingerprint = 0;
    // Set while it is not known where reading should begin: at the first event since this time.
    std::optional<std::int64_t> start_at_ms;
  } reading;

  // Of a refetch lane.
  struct Refetch {
    LaneId parent = 0;  // the intake lane that had the damaged events
    Sequence through = kBeforeFirst;
    bool file_deleted = false;  // the events were not damaged, but their file was deleted
  } refetch;

  // Of a replay lane.
  struct Replay {
    bool in_full = false;  // neither on_change nor window applies to it
    std::string table;     // if it is set, all rows go there, and the lane has one cursor
    bool operator==(const Replay&) const = default;
  } replay;

  // The cursor that is furthest behind. The checkpoint and truncation follow it.
  const Cursor& lowest_cursor() const;
  Sequence acked() const { return lowest_cursor().acked.sequence; }
  const Cursor& cursor(const std::string& consumer) const;
  // The parts of `range` that every consumer has acknowledged, in turn or ahead.
  std::vector<Range> AckedByAll(Range range) const;

  bool is_intake() const { return purpose == Purpose::kIntake; }
  bool ended() const { return state == LaneState::kSuperseded || state == LaneState::kRetired; }
  bool drained() const { return acked() == durable.sequence; }
  bool wants_fetching() const { return durable.sequence < refetch.through; }
  bool finished() const;
  // The lane that its losses are recorded under.
  LaneId original_lane() const { return purpose == Purpose::kRefetch ? refetch.parent : id; }

  // The size of all that was appended, after repacking.
  std::int64_t stored_bytes() const {
    return contents.appended_bytes - contents.repack_saved_bytes;
  }
  // An estimate of what it has between its truncated and acked positions. It reads no disk.
  std::int64_t delivered_bytes() const;
};

struct Backlog {
  std::int64_t events = 0;
  std::int64_t bytes = 0;  // as stored
  std::optional<std::int64_t> oldest_received_at_us;
};

}  // namespace forebay::storage
