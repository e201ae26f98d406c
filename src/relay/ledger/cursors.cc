#include "relay/ledger/cursors.h"

#include <algorithm>
#include <numeric>

#include "relay/ledger/oldest.h"
#include "relay/ledger/tallies.h"

namespace forebay::relay {
namespace {

using storage::Lane;
using storage::Range;
using storage::Sequence;
using storage::Skip;

// A mark of this time has always expired, so what it covers is not kept.
constexpr std::int64_t kLongAgo = std::numeric_limits<std::int64_t>::min() / 2;

// The numbers of `range` that have no event in a lane of copies. In an intake lane such numbers
// never had an event. Here they belong to events that are elsewhere, and must not be called lost.
Result<std::vector<Range>> HolesIn(const storage::LogReader& reader, const Lane& lane,
                                   Range range) {
  std::vector<Range> events;
  storage::Block block;
  for (Sequence after = range.first - 1; after < range.last;) {
    ASSIGN_OR_RETURN(storage::IndexEntry entry, reader.Locate(lane, after));
    const auto has_holes = [&] {
      return entry.extent.events < entry.extent.last - entry.extent.after;
    };
    Status loaded = has_holes() ? reader.Load(lane, after, entry, block) : Ok();
    if (!loaded.ok() && loaded.code() != Code::kDataLoss) return loaded;
    if (has_holes() && loaded.ok()) {
      for (const storage::Event& event : block.After(after))
        events.push_back({event.sequence, event.sequence});
    } else if (entry.extent.events > 0) {
      events.push_back({after + 1, entry.extent.last});
    }
    after = entry.extent.last;
  }
  return storage::Outside(std::move(events), range);
}

std::int64_t TotalBytes(const std::vector<BlockRun>& runs) {
  return std::accumulate(runs.begin(), runs.end(), std::int64_t{0},
                         [](std::int64_t sum, const BlockRun& run) { return sum + run.bytes; });
}

// Puts one block with no events in the place of a run that no cursor has reached. `before` and
// `past` are what the lane holds from the run's start, and past its end.
void ReplaceByEmptyBlock(storage::Change& change, const BlockRun& run,
                         const storage::Backlog& before, const storage::Backlog& past) {
  storage::BlockBuilder builder(run.after);
  builder.PassThrough(run.last);
  storage::SealedBlock empty = builder.Seal(run.first.extent.received_at_us);
  change.Replace(run.lane.id, {empty.extent, run.first.events_before, run.first.bytes_before},
                 std::move(empty.bytes), run.bytes);
  Lane::Contents& contents = change.Edit(run.lane.id).contents;
  // The index entry counts its bytes as the run's first block did.
  if (run.first.extent.last <= contents.repacked_through)
    contents.repacked_through = std::max(contents.repacked_through, run.last);
  storage::Evicted merged{run.after, run.last, before.events - past.events,
                          before.bytes - past.bytes};
  std::erase_if(contents.evicted, [&](const storage::Evicted& earlier) {
    if (earlier.after < run.after || earlier.last > run.last) return false;
    merged.events += earlier.events;
    merged.bytes += earlier.bytes;
    return true;
  });
  contents.evicted.push_back(merged);
  std::ranges::sort(contents.evicted, {}, &storage::Evicted::after);
}

// Puts the letters under a lane id of their own, if they need one.
void FileLetters(storage::Change& change, storage::LaneId& letter_lane,
                 storage::SkipPage& listing) {
  if (letter_lane == storage::Cursor::kUnderTheLanesId) return;
  if (letter_lane == storage::Cursor::kNeedsAnId) letter_lane = change.EditStore().next_lane++;
  for (Skip& letter : listing) letter.lane = letter_lane;
}

// These events are lost to every consumer, or come to all of them from a refetch lane. So no other
// consumer may record or ask for them again, even before this change is committed.
void PassForEveryConsumer(storage::Change& change, storage::LaneId lane,
                          const std::vector<Skip>& ranges) {
  for (const Skip& range : ranges) {
    for (storage::Cursor cursor : std::vector(change.Find(lane)->cursors)) {
      if (range.last <= cursor.acked.sequence) continue;
      cursor.AddAhead({std::max(range.first, cursor.acked.sequence + 1), range.last});
      change.MoveCursor(lane, cursor);
    }
  }
}

std::optional<SentAgain> SentAgainBy(const storage::Log& log, const std::string& consumer,
                                     const Passage& passage) {
  return FindSentAgain(log, passage.lane, consumer, {passage.after + 1, passage.through},
                       passage.outcomes);
}

}  // namespace

Cursors::Claimed Cursors::Claim(storage::LaneId lane, const std::string& consumer, Sequence after,
                                Sequence through) {
  const MutexLock lock(mutex_);
  Claimed claimed;
  log_.Stage([&](const storage::Change& change) {
    const Lane* now = change.Find(lane);
    claimed.dropped = now == nullptr || now->cursor(consumer).acked.sequence > after;
    if (claimed.dropped) return;
    for (const storage::Evicted& evicted : now->contents.evicted) {
      if (evicted.after <= after && after < evicted.last) claimed.evicted_through = evicted.last;
    }
  });
  if (!claimed.dropped) claims_[{lane, consumer}] = std::max(through, claimed.evicted_through);
  return claimed;
}

void Cursors::Release(storage::LaneId lane, const std::string& consumer) {
  const MutexLock lock(mutex_);
  claims_.erase({lane, consumer});
}

// A consumer that is far ahead must not shield the backlog of one that is down. So a claim counts
// only if it joins up with the lowest cursor.
Sequence Cursors::ClaimedThrough(const Lane& lane) const {
  std::vector<storage::Cursor> cursors = lane.cursors;
  std::ranges::sort(cursors, {},
                    [](const storage::Cursor& cursor) { return cursor.acked.sequence; });
  Sequence through = lane.acked();
  for (const storage::Cursor& cursor : cursors) {
    const auto claim = claims_.find({lane.id, cursor.consumer});
    if (claim != claims_.end() && cursor.acked.sequence <= through)
      through = std::max(through, claim->second);
  }
  return through;
}

Result<std::vector<Skip>> Cursors::Undelivered(const Lane& lane, Range range,
                                               storage::SkipCause cause,
                                               std::int64_t now_us) const {
  // An operator who cancels a replay loses nothing.
  if (lane.replay.in_full && cause == storage::SkipCause::kDroppedByOperator)
    return std::vector<Skip>();
  std::vector<Range> accounted_for = lane.AckedByAll(range);
  ASSIGN_OR_RETURN(const auto recorded, losses_.Within(lane.original_lane(), range));
  std::ranges::copy(recorded, std::back_inserter(accounted_for));
  for (const storage::Evicted& evicted : lane.contents.evicted)
    accounted_for.push_back({evicted.after + 1, evicted.last});
  if (!lane.is_intake() && lane.purpose != storage::Purpose::kRefetch) {
    ASSIGN_OR_RETURN(const auto holes, HolesIn(log_.reader(), lane, range));
    std::ranges::copy(holes, std::back_inserter(accounted_for));
  }
  std::vector<Skip> losses;
  for (const Range& lost : storage::Outside(std::move(accounted_for), range))
    losses.push_back(storage::SkipOf(lane, cause, lost, now_us));
  return losses;
}

Result<Passed> Cursors::Pass(const std::string& consumer, Passage passage, bool replayable,
                             std::int64_t now_us) {
  const MutexLock lock(mutex_);
  Passed passed;
  if (passage.unreadable) {
    const std::optional<Lane> lane = log_.FindStaged(passage.lane);
    if (!lane || lane->cursor(consumer).acked.sequence != passage.after) return passed;
    // The events of a retry, a replay or an import are not this relay's to read from the source.
    const bool fetch =
        replayable && (lane->is_intake() || lane->purpose == storage::Purpose::kRefetch);
    ASSIGN_OR_RETURN(
        (fetch ? passed.to_fetch_again : passed.losses),
        Undelivered(*lane, {passage.after + 1, passage.through}, *passage.unreadable, now_us));
  }
  const auto sent_again = SentAgainBy(log_, consumer, passage);
  log_.Stage([&](storage::Change& change) {
    for (storage::Mutation& memo : passage.state) change.Write(std::move(memo), storage::Sync::kNo);
    const Lane* lane = change.Find(passage.lane);
    if (lane == nullptr || lane->cursor(consumer).acked.sequence != passage.after) return;
    passed.applied = true;
    storage::Cursor cursor = lane->cursor(consumer);
    if (passage.through == passage.after) passage.label = cursor.label;
    cursor.MoveTo(passage.through);
    cursor.label = std::move(passage.label);
    cursor.bad_in_a_row = passage.bad_in_a_row;
    cursor.begun = passage.begun;
    cursor.outcomes += passage.outcomes;
    if (passage.dead_letters)
      FileLetters(change, cursor.letter_lane, passage.dead_letters->listing);
    change.MoveCursor(lane->id, cursor);
    if (sent_again) AddToTallies(change, *sent_again);
    if (passage.dead_letters) dead_letters_.Add(change, lane->id, *std::move(passage.dead_letters));
    PassForEveryConsumer(change, lane->id, passed.to_fetch_again);
    PassForEveryConsumer(change, lane->id, passed.losses);
    losses_.Record(change, passed.losses);
    for (const Skip& range : passed.to_fetch_again) {
      change.OpenLane(lane->origin, range.first - 1, storage::Purpose::kRefetch).refetch = {
          lane->original_lane(), range.last, range.cause == storage::SkipCause::kFileDeleted};
    }
  });
  return passed;
}

void Cursors::PassAhead(const std::string& consumer, Passage passage,
                        storage::LaneId& letter_lane) {
  if (passage.through == passage.after) return;
  const MutexLock lock(mutex_);
  const auto sent_again = SentAgainBy(log_, consumer, passage);
  log_.Stage([&](storage::Change& change) {
    if (change.Find(passage.lane) == nullptr) return;
    storage::Cursor cursor = change.Find(passage.lane)->cursor(consumer);
    cursor.AddAhead({passage.after + 1, passage.through});
    cursor.outcomes += passage.outcomes;
    change.MoveCursor(passage.lane, cursor);
    if (sent_again) AddToTallies(change, *sent_again);
    if (!passage.dead_letters) return;
    FileLetters(change, letter_lane, passage.dead_letters->listing);
    dead_letters_.Add(change, passage.lane, *std::move(passage.dead_letters));
  });
}

Result<std::vector<Skip>> Cursors::Drop(storage::LaneId lane, Sequence through,
                                        storage::SkipCause cause, std::int64_t now_us) {
  const MutexLock lock(mutex_);
  return DropLocked(lane, through, cause, now_us);
}

Result<std::vector<Skip>> Cursors::DropLocked(storage::LaneId id, Sequence through,
                                              storage::SkipCause cause, std::int64_t now_us) {
  // A reload can change the lane's consumers while the losses are being worked out.
  while (true) {
    const std::optional<Lane> committed = log_.Find(id);
    const std::optional<Lane> lane = log_.FindStaged(id);
    if (!committed || !lane) return std::vector<Skip>();
    through = std::min(through, committed->durable.sequence);
    if (through <= lane->acked()) return std::vector<Skip>();
    ASSIGN_OR_RETURN(auto losses, Undelivered(*lane, {lane->acked() + 1, through}, cause, now_us));
    bool applied = false;
    log_.Stage([&](storage::Change& change) {
      const Lane* now = change.Find(id);
      applied = now != nullptr && now->cursors == lane->cursors && now->origin == lane->origin;
      if (!applied) return;
      for (storage::Cursor cursor : lane->cursors) {
        if (cursor.acked.sequence >= through) continue;
        cursor.MoveTo(through);
        change.MoveCursor(id, cursor);
      }
      change.Edit(id).contents.kept = {{through, kLongAgo}};
      losses_.Record(change, losses);
      ++drops_;
    });
    if (applied) return losses;
  }
}

Result<std::vector<Skip>> Cursors::Evict(const std::string& source, std::int64_t needed,
                                         std::int64_t wanted, std::int64_t now_us) {
  constexpr auto kCause = storage::SkipCause::kEvicted;
  // The index is read from the disk, so any repack or eviction that is staged must be there first.
  RETURN_IF_ERROR(log_.Commit());
  const MutexLock lock(mutex_);
  std::vector<BlockRun> not_in_flight;
  std::vector<BlockRun> all;
  for (Lane& lane : log_.Lanes(source)) {
    const std::optional<Lane> staged = log_.FindStaged(lane.id);
    if (!staged) continue;
    lane.cursors = staged->cursors;
    not_in_flight.push_back({lane, ClaimedThrough(lane)});
    all.push_back({lane, lane.acked()});
  }
  ASSIGN_OR_RETURN(auto runs, ChooseOldest(log_.reader(), std::move(not_in_flight), wanted));
  if (TotalBytes(runs) < needed) {
    ASSIGN_OR_RETURN(runs, ChooseOldest(log_.reader(), std::move(all), needed));
  }
  std::vector<Skip> losses;
  if (TotalBytes(runs) < needed) return losses;

  for (const BlockRun& run : runs) {
    std::vector<Skip> lost;
    if (run.after == run.lane.acked()) {
      ASSIGN_OR_RETURN(lost, DropLocked(run.lane.id, run.last, kCause, now_us));
    } else {
      ASSIGN_OR_RETURN(lost, Undelivered(run.lane, {run.after + 1, run.last}, kCause, now_us));
      ASSIGN_OR_RETURN(const auto before, log_.reader().Past(run.lane, run.after));
      ASSIGN_OR_RETURN(const auto past, log_.reader().Past(run.lane, run.last));
      log_.Stage([&](storage::Change& change) {
        ReplaceByEmptyBlock(change, run, before, past);
        losses_.Record(change, lost);
      });
    }
    losses.insert(losses.end(), lost.begin(), lost.end());
  }
  // A failure here leaves the eviction staged, and the committer reports it.
  log_.Commit().IgnoreError();
  return losses;
}

}  // namespace forebay::relay
