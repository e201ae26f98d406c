// A block: consecutive events of one lane, compressed and checksummed together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/status.h"
#include "storage/log/compression.h"
#include "storage/log/lane.h"
#include "storage/log/time_shifts.h"

namespace forebay::storage {

// The most that one block may hold before compression.
constexpr std::size_t kMaxBlockBytes = std::size_t{64} << 20;

// A block covers (after, last]. Numbers in that range without an event are holes, and harmless.
struct Extent {
  Sequence after = kBeforeFirst;
  Sequence last = kBeforeFirst;
  std::int64_t events = 0;
  std::int64_t received_at_us = 0;  // of its first event
  bool operator==(const Extent&) const = default;
};

struct SealedBlock {
  Extent extent;
  std::string bytes;
  std::int64_t last_received_at_us = 0;  // 0 if all its events were received at one time
  // These two are for the lane that it is appended to, and are not stored with the block.
  std::int64_t event_bytes = 0;   // before compression
  std::uint64_t fingerprint = 0;  // of its last event, as in Lane::Reading
};

struct Event {
  Sequence sequence = 0;
  std::string_view bytes;
  std::int64_t received_at_us = 0;
  std::string_view remainder;  // see remainder.h; empty for most events
};

// Fill it either with new events and Seal, or with events of other blocks and SealCopies.
class BlockBuilder {
 public:
  explicit BlockBuilder(Sequence after) : after_(after), last_(after) {}

  // Copies the event. Sequence numbers must rise.
  void Add(Sequence sequence, std::string_view event);
  void Add(const Event& event);
  // Extends the block over a range that holds no event.
  void PassThrough(Sequence sequence);

  // These return what was added, and begin the block that follows it.
  SealedBlock Seal(std::int64_t received_at_us);
  // Each event keeps the time at which it was first received.
  SealedBlock SealCopies(Effort effort = Effort::kQuick);

  bool empty() const { return last_ == after_; }
  Sequence last() const { return last_; }
  std::size_t events() const { return sequences_.size(); }
  std::size_t bytes() const { return data_.size(); }
  // It must have an event. Valid until the next change.
  std::string_view last_event() const;

 private:
  SealedBlock Finish(std::int64_t received_at_us, Effort effort);

  Sequence after_;
  Sequence last_;
  std::vector<Sequence> sequences_;
  std::vector<std::uint32_t> ends_;
  std::vector<std::int64_t> times_;
  std::vector<std::string> remainders_;  // up to the last event that has one
  Buffer data_;
};

// An opened block. Reusing one object for many blocks reuses its memory.
class Block {
 public:
  // DataLoss if `stored` is damaged; the block is then empty.
  Status Open(std::string_view stored);
  // The same, for a block that must be the one that its extent describes.
  Status Open(const SealedBlock& sealed);
  // Corrects the times of its events, once. Its extent keeps the time that is stored.
  void ShiftTimes(const TimeShifts& times);
  // Empties it, and frees its memory if it was large.
  void Close();

  // What it has in (after, through], as a block of its own. That range must overlap its extent.
  SealedBlock Slice(Sequence after, Sequence through) const;

  const Extent& extent() const { return extent_; }
  std::size_t bytes() const { return content_.size(); }
  std::int64_t stored_bytes() const { return stored_bytes_; }
  // The events past `sequence`; valid until the next Open.
  std::span<const Event> After(Sequence sequence) const;
  // As in SealedBlock.
  std::int64_t last_received_at_us() const {
    return has_times_ ? events_.back().received_at_us : 0;
  }

 private:
  Extent extent_;
  std::int64_t stored_bytes_ = 0;
  bool has_times_ = false;
  Buffer content_;
  std::vector<Event> events_;
};

// The extent that a stored block claims, without decompressing it. Nothing if it is damaged.
std::optional<Extent> ExtentOf(std::string_view stored);

}  // namespace forebay::storage
