#include "relay/ledger/tallies.h"

#include <algorithm>

#include "base/crypto.h"
#include "storage/log/memos.h"
#include "storage/log/remainder.h"

namespace forebay::relay {
namespace {

using storage::Lane;
using storage::Purpose;

// It has a memo for each such lane, named by the lane's id.
storage::Memos InexactLanes() { return storage::Memos(Digest("lanes with inexact tallies")); }

bool LacksEveryRecord(const storage::Event& letter) {
  const auto remainder = storage::DecodeRemainder(letter.remainder);
  return !remainder || std::ranges::count(remainder->missing, false) == 0;
}

bool HadNoRow(const storage::Log& log, const Lane& lane, storage::Range range) {
  // With several tables, only some of them may have lacked the damaged events.
  if (lane.purpose == Purpose::kRefetch) return lane.cursors.size() == 1;
  if (lane.purpose != Purpose::kRetry) return false;
  Result<storage::IndexEntry> entry = log.reader().Locate(lane, range.first - 1);
  storage::Block block;
  if (!entry.ok() || entry->extent.last < range.last ||
      !log.reader().Load(lane, range.first - 1, *entry, block).ok())
    return false;
  return std::ranges::all_of(block.After(range.first - 1), [&](const storage::Event& letter) {
    return letter.sequence > range.last || LacksEveryRecord(letter);
  });
}

}  // namespace

std::optional<SentAgain> FindSentAgain(const storage::Log& log, storage::LaneId lane,
                                       const std::string& consumer, storage::Range range,
                                       const storage::Outcomes& outcomes) {
  if (outcomes.delivered == 0) return std::nullopt;
  const std::optional<Lane> found = log.FindStaged(lane);
  if (!found || found->is_intake() || !found->replay.table.empty()) return std::nullopt;
  return SentAgain{*found, consumer, range, outcomes.delivered, HadNoRow(log, *found, range)};
}

void AddToTallies(storage::Change& change, const SentAgain& sent) {
  const storage::Origin& origin = sent.lane.origin;
  for (const Lane* lane : change.Lanes(origin.source)) {
    if (!lane->is_intake() || lane->origin.partition != origin.partition) continue;
    const auto found = std::ranges::find(lane->cursors, sent.consumer, &storage::Cursor::consumer);
    if (found == lane->cursors.end()) continue;
    storage::Cursor cursor = *found;
    if (sent.range.last <= cursor.counted_after || sent.range.first > lane->durable.sequence)
      continue;
    const std::int64_t letters = sent.lane.purpose == Purpose::kRetry ? sent.delivered : 0;
    if (sent.had_no_row && lane->origin == origin && sent.range.first > cursor.counted_after &&
        letters <= cursor.outcomes.dead_letters) {
      cursor.outcomes += {.delivered = sent.delivered, .dead_letters = -letters};
      change.MoveCursor(lane->id, cursor);
    } else {
      change.Write(InexactLanes().Put({lane->id, ""}), storage::Sync::kNo);
    }
  }
}

bool TalliesAreExact(const storage::Log& log, storage::LaneId lane) {
  return !InexactLanes().Has(log.reader(), lane);
}

}  // namespace forebay::relay
