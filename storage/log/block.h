// A block: consecutive events of one lane, compressed and checksummed together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "storage/log/lane.h"

namespace forebay::storage {

// The most that one block may hold before compression.
constexpr std::size_t kMaxBlockBytes = std::size_t{64} << 20;

// A block covers (after, last]. Numbers in that range without an event are holes, and harmless.
struct Extent {
  Sequence after = kBeforeFirst;
  Sequence last = kBeforeFirst;
  std::int64_t events = 0;
  std::int64_t received_at_us = 0;
  bool operator==(const Extent&) const = default;
};

struct SealedBlock {
  Extent extent;
  std::string bytes;
};

class BlockBuilder {
 public:
  explicit BlockBuilder(Sequence after) : after_(after), last_(after) {}

  // Copies `event`. Sequence numbers must rise.
  void Add(Sequence sequence, std::string_view event);
  // Extends the block over a range that holds no event.
  void PassThrough(Sequence sequence);
  // Returns what was added, and begins the block that follows it.
  SealedBlock Seal(std::int64_t received_at_us);

  bool empty() const { return last_ == after_; }
  Sequence last() const { return last_; }
  std::size_t events() const { return sequences_.size(); }
  std::size_t bytes() const { return data_.size(); }

 private:
  Sequence after_;
  Sequence last_;
  std::vector<Sequence> sequences_;
  std::vector<std::uint32_t> ends_;
  std::string data_;
};

struct Event {
  Sequence sequence = 0;
  std::string_view bytes;
};

// An opened block. Reusing one object for many blocks reuses its memory.
class Block {
 public:
  // DataLoss if `stored` is damaged; the block is then empty.
  Status Open(std::string_view stored);

  // The same, for a block that must be the one that its extent describes.
  Status Open(const SealedBlock& sealed);
  // What it has in (after, through], as a block of its own. That range must overlap its extent.
  SealedBlock Slice(Sequence after, Sequence through) const;

  const Extent& extent() const { return extent_; }
  // The events past `sequence`; valid until the next Open.
  std::span<const Event> After(Sequence sequence) const;

 private:
  Extent extent_;
  std::vector<char> content_;
  std::vector<Event> events_;
};

}  // namespace forebay::storage
