// Reads a source's tags through a bus, with as few requests as the device allows. Neighbouring tags
// share a request. One that the device refuses is halved until the tag at fault is read alone. A
// value is never split between requests. A state machine for the thread of its bus.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "sources/modbus/bus.h"
#include "sources/modbus/tag.h"

namespace forebay::modbus {

// Of one request. A single value that is longer is still read whole.
struct Limits {
  int registers = kMostRegisters;
  int bits = kMostBits;
  int gap = 0;  // how many addresses between two tags may be read though nobody wants them
};

// What one request brought.
struct Outcome {
  std::span<const Tag> tags;  // valid for as long as the scanner
  Span span;
  Fault fault = Fault::kNone;
  std::string data;
  Instant asked_at;
  Instant at;
  std::int64_t skipped_polls = 0;  // that fell due while it was under way
};

// Polls that were left out for tags that had their outcome, while others of their group had none.
struct Skipped {
  std::int64_t readings = 0;
  Instant since = kNever;
};

class Scanner {
 public:
  // Each tag has its own interval.
  Scanner(std::vector<Tag> list, const Limits& limits, const Pacing& pacing, Bus& bus);
  Scanner(const Scanner&) = delete;
  ~Scanner() { bus_.Leave(client_); }

  // Asks for the tags that have one of these intervals, except in a group that is still awaited.
  Skipped BeginRound(const std::set<Duration>& intervals, Instant now);
  // It may ask again for half of a refused request, so step the bus afterwards.
  std::vector<Outcome> Collect();
  bool has_news() const { return !client_.replies.empty(); }
  // True once Collect has given all that the latest round asked for.
  bool round_is_over() const { return awaited_in_round_ == 0; }

  // In the order in which they are read.
  const std::vector<Tag>& tags() const { return tags_; }

 private:
  // Tags that share a request, unless the device has refused it.
  struct Group {
    std::size_t first = 0;
    std::size_t end = 0;
    std::set<std::size_t> cuts;  // each is the first tag of a further request
    Instant cut_at;
    Instant asked_at;
    std::uint64_t round = 0;
    int awaited = 0;
    std::int64_t finished_tags = 0;  // that have their outcome
    std::int64_t skipped_polls = 0;
  };

  std::span<const Tag> PartAt(const Group& group, std::size_t first) const;
  void Ask(Group& group, std::size_t first);
  bool Halve(Group& group, std::size_t first, Instant now);

  Bus& bus_;
  Client client_;
  std::vector<Tag> tags_;
  std::vector<Group> groups_;
  std::uint64_t round_ = 0;
  int awaited_in_round_ = 0;
};

}  // namespace forebay::modbus
