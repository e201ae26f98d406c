// A skip is a range that a lane passed without an ack: a loss, or a dead letter. Skips are stored
// in pages, each with ranges of one lane.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "storage/log/records.h"

namespace forebay::storage {

// These numbers are stored.
enum class SkipCause : std::uint8_t {
  kAsText = 0,  // version 1 stored only a sentence, which is in `reason`
  kDeadLetter = 1,
  kExpired = 2,
  kSourceRecreated = 3,
  kReset = 4,
  kDamaged = 5,
  kDamagedAndExpired = 6,
  kDamagedAndSourceRecreated = 7,
  kDamagedAndLostBySource = 8,
  kDamagedAndSourceChanged = 9,
  kDamagedDeadLetter = 10,
  kFileDeleted = 11,
  kEvicted = 12,
  kDroppedByOperator = 13,
  kCarriedAway = 14,
  kSummaryOfLosses = 15,
  kSummaryOfCarriedAway = 16,
  kUnknownCount = 17,  // one number stands for however many events; `reason` says which
  kTooLarge = 18,
};

struct Skip {
  Origin origin;
  SkipCause cause = SkipCause::kAsText;
  Sequence first = 0;
  Sequence last = 0;
  std::int64_t at_us = 0;
  std::string reason;  // of a dead letter, or of a loss whose cause has no fixed wording

  LaneId lane = 0;
  Purpose purpose = Purpose::kIntake;  // of that lane
  std::int64_t summarised_events = 0;  // of a summary: how many of its range it stands for

  bool dead_letter() const { return cause == SkipCause::kDeadLetter; }
  bool summary() const { return summarised_events > 0; }
  // The sequence numbers that it stands for.
  std::int64_t events() const { return summary() ? summarised_events : last - first + 1; }
  // Nobody can say how many events were lost. It may be none.
  bool size_unknown() const {
    return cause == SkipCause::kUnknownCount || cause == SkipCause::kSourceRecreated;
  }
  // The events that it stands for at least. The end of a re-created hub takes one number even if
  // no event was known to be unread.
  std::int64_t known_events() const {
    return cause == SkipCause::kUnknownCount || (size_unknown() && first == last) ? 0 : events();
  }
};

// A skip of `lane`, recorded under its original lane.
Skip SkipOf(const Lane& lane, SkipCause cause, Range range, std::int64_t at_us);

// Ranges of one lane, in order. Never empty.
using SkipPage = std::vector<Skip>;
constexpr std::size_t kLossesInAPage = 64;

std::string Encode(std::span<const Skip> page);
Result<SkipPage> DecodeSkips(const Entry& entry);

struct SkipCount {
  LaneId lane = 0;
  Origin origin;
  std::int64_t ranges = 0;
};
// Much quicker than DecodeSkips.
Result<SkipCount> CountSkips(const Entry& entry);

// Extends `loss` by `next` if that has the same cause, and overlaps it or follows it directly.
bool Merge(Skip& loss, const Skip& next);
// Merges losses of any lanes, in any order and with any repeated, into as few pages as possible.
std::vector<SkipPage> PageLosses(std::vector<Skip> losses);
// A page of losses is stored twice, so that damage to one copy leaves the other.
std::vector<Mutation> PutLosses(const SkipPage& page);
std::vector<Mutation> DeleteLosses(const SkipPage& page);

// Dead letters of one lane: why each is one, and a block with their events.
struct DeadLetterGroup {
  SkipPage listing;
  std::string block;
};
// The listing is also stored alone, so that letters can be counted without reading their events,
// and named if those are damaged. `key` is at or past the last letter.
Mutation PutListing(const std::string& space, Sequence key, const SkipPage& listing);
Mutation PutGroup(const std::string& space, Sequence key, DeadLetterGroup group);
// Also reads the record of a version 1 dead letter, as a group of one.
Result<DeadLetterGroup> DecodeDeadLetterGroup(const Entry& entry);

// Which notices have not reached the checkpoint store.
struct JournalRecord {
  bool resend_all = true;  // the store may lack any skip, not only those with a notice
  std::int64_t first = 0;
  std::int64_t next = 0;
  std::int64_t bytes = 0;
  std::int64_t store_writes = 0;  // the store's count of this log's writes when it last took skips
};
Mutation Put(const JournalRecord& journal);
Result<JournalRecord> DecodeJournal(const Entry& entry);

}  // namespace forebay::storage
