// The events that could not become rows. They are kept whole, compressed in groups, until an
// operator retries or drops them. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "relay/ledger/losses.h"
#include "relay/ledger/stored_letters.h"

namespace forebay::relay {

struct DeadLetterId {
  storage::LaneId lane = 0;
  storage::Sequence sequence = 0;
  auto operator<=>(const DeadLetterId&) const = default;
};

// It points into memory that lasts only for the call that it is passed to.
struct DeadLetter {
  const storage::Skip& listing;
  const storage::Event* event;  // null if the event is damaged

  DeadLetterId id() const { return {listing.lane, listing.first}; }
};

// Which dead letters a call is about.
struct DeadLetterChoice {
  std::string source;                    // empty for every source
  std::vector<DeadLetterId> ids;         // in order; empty for all
  DeadLetterId after;                    // only those past this one
  storage::LaneId below_lane = 0;        // only those of older lanes; 0 for any
  std::optional<std::int64_t> since_us;  // only those that became dead letters then or later
};

// The dead letters of one source.
struct DeadLetterCount {
  std::int64_t letters = 0;
  std::string commonest_reason;  // among the oldest 10,000
};

class DeadLetters {
 public:
  using Visit = std::function<void(const DeadLetter&)>;
  // A call stops at the end of the group that takes it past any of these.
  struct Limits {
    std::size_t letters = 1000;
    std::int64_t stored_bytes = 1 << 20;
    std::size_t event_bytes = 8 << 20;
  };
  // A retry writes its page again before the old copy can go.
  static Limits LimitsOfARetry(std::int64_t max_log_bytes) {
    return {.stored_bytes = std::min(Limits().stored_bytes, max_log_bytes / 128)};
  }
  // The last letter that a call reached, if it stopped at a limit. Pass it as `after` to go on.
  using More = std::optional<DeadLetterId>;

  DeadLetters(storage::Log& log, Journal& journal, Losses& losses)
      : log_(log), journal_(journal), losses_(losses) {}

  // `from` is the lane that had the events. The letters may be stored under another id.
  void Add(storage::Change& change, storage::LaneId from, storage::DeadLetterGroup group);

  // These visit in the order of the ids.
  Result<More> List(const DeadLetterChoice& choice, Limits limits, const Visit& visit) const;
  // Each commits, and visits the letters after that. A damaged letter leaves a loss record. Retry
  // puts the events into new lanes.
  Result<More> Drop(const DeadLetterChoice& choice, Limits limits, const Visit& visit);
  Result<More> Retry(const DeadLetterChoice& choice, Limits limits, const Visit& visit);

  // These read no event.
  Result<std::map<std::string, DeadLetterCount>> CountBySource() const;
  // For each lane that has letters, the sequence number of its last one, or a higher number.
  Result<std::map<storage::LaneId, storage::Sequence>> EndsOfLanes() const;
  Result<std::vector<storage::Sequence>> Within(storage::LaneId lane, storage::Range range) const;

  // Call it now and then. Letters that came one at a time are merged, so that they compress.
  Status Repack();

 private:
  using OnGroup = std::function<void(StoredLetters, std::vector<bool> chosen)>;
  // The small groups that a lane has written since it was last repacked.
  struct Loose {
    storage::LaneId from = 0;
    storage::Sequence after = storage::kBeforeFirst;
    int groups = 0;
  };

  Result<More> ForEachGroup(const DeadLetterChoice& choice, Limits limits,
                            const OnGroup& visit) const;
  Result<More> Remove(const DeadLetterChoice& choice, Limits limits, bool retry,
                      const Visit& visit);
  Status RepackLane(storage::LaneId lane, storage::Sequence after)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(rewriting_);

  storage::Log& log_;
  Journal& journal_;
  Losses& losses_;

  Mutex rewriting_;  // held from reading a group until its replacement is committed
  Mutex mutex_;      // taken inside the log's lock
  std::map<storage::LaneId, Loose> loose_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
