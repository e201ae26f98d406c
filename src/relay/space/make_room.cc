// How the space manager makes room.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "relay/parts.h"
#include "relay/space/space_manager.h"
#include "relay/space/truncation.h"

namespace forebay::relay {
namespace {

// Range deletes are costly to keep, so truncation is rare unless room is short.
constexpr Duration kTruncateEvery = 15s;
constexpr std::int64_t kWorthTruncatingAtOnce = std::int64_t{256} << 20;
// However little garbage there is, it is looked at this often.
constexpr Duration kCompactEvery = 1h;
constexpr std::int64_t kWorthCompacting = 4 << 20;
constexpr std::int64_t kWorthCompactingOnAFullVolume = 256 << 10;
// With less than this left on the volume, delivered events are not kept.
constexpr std::int64_t kLittleVolume = 16 << 20;
// A source counts as full for this long after a write of it was refused.
constexpr Duration kFullAfterRefusal = 1min;
// Each round halves what is kept, or evicts what the last round's estimate fell short by.
constexpr int kMaxRounds = 8;

// What compacting a space writes: the part of its index that is still in use.
std::int64_t CostOf(const Budget::Space& space) {
  const double live = 1 - static_cast<double>(space.garbage) /
                              static_cast<double>(std::max<std::int64_t>(1, space.bytes));
  return static_cast<std::int64_t>(live * static_cast<double>(space.index_bytes));
}

bool IsMostlyDeadLetters(const Budget::Use& use) { return use.dead_letters > 4 * use.events; }

Status FullMessage(const Budget& budget, const std::string& source) {
  const Budget::Use use = budget.UseOf(source);
  const std::string full =
      fmt::format("its part of the log is full at {} (max_size is {}, some of it kept free)",
                  FormatBytes(budget.Used(source)), FormatBytes(budget.max_size));
  if (!IsMostlyDeadLetters(use)) {
    return Fail(Code::kResourceExhausted, "{}, so intake pauses until rows are delivered", full);
  }
  return Fail(
      Code::kFailedPrecondition,
      "{}, and dead letters take {} of that. Intake pauses until `forebay deadletter retry` "
      "or `drop` frees them",
      full, FormatBytes(use.dead_letters));
}

}  // namespace

bool SpaceManager::Blocked(const Budget& budget, const Demand& demand) const {
  return demand.dead_letters || budget.volume.for_intake <= 0 ||
         std::ranges::any_of(budget.sources, [&](const std::string& source) {
           return budget.Room(source) < demand.WantedBy(source);
         });
}

Instant SpaceManager::Step() {
  const MutexLock maintaining(maintenance_);
  Demand demand;
  {
    const MutexLock lock(mutex_);
    demand = std::exchange(demand_, {});
  }
  meter_.CheckVolume();
  MeasureIfDue(demand);
  // While the log cannot be written, whatever is staged only piles up in memory.
  if (clock_.Now() >= retry_at_ && !log_.uncommitted().failing) {
    if (const Status status = Maintain(demand); status.ok()) {
      health_.Fine(kLogSpacePart);
    } else {
      health_.Trouble(kLogSpacePart, Within("cannot free disk space", status));
      retry_at_ = clock_.Now() + 1s;
    }
  }
  Conclude(demand);
  return clock_.Now() + 250ms;
}

Status SpaceManager::Maintain(const Demand& demand) {
  if (clock_.Now() >= check_files_at_) {
    check_files_at_ = clock_.Now() + 1s;
    RETURN_IF_ERROR(log_.CheckFiles());
    RETURN_IF_ERROR(ledger_.losses.Bound());
  }
  // Repacking writes its new blocks before the old ones can go.
  if (const Budget budget = meter_.budget();
      budget.volume.for_intake > 0 && budget.RoomForDeadLetters() > 0) {
    RETURN_IF_ERROR(repacker_.Step(budget.headroom() / 8));
    RETURN_IF_ERROR(ledger_.dead_letters.Repack());
  }
  TruncateIfDue(demand);
  if (demand.sources_changed || clock_.Now() >= remove_spaces_at_)
    RETURN_IF_ERROR(RemoveUnusedSpaces());
  RETURN_IF_ERROR(CompactIfWorthwhile(demand));
  RETURN_IF_ERROR(GiveUpKept(demand));
  if (!options_.drop_oldest) return Ok();
  // A source that has just lost events is owed its share again, which takes room from the others.
  // So they get another turn.
  for (int turn = 0; turn < kMaxRounds; ++turn) {
    const auto evicted_before = evicted_;
    for (const std::string& source : meter_.sources()) RETURN_IF_ERROR(Evict(source, demand));
    if (evicted_ == evicted_before) break;
  }
  return Ok();
}

void SpaceManager::MeasureIfDue(const Demand& demand) {
  const Budget budget = meter_.budget();
  const bool blocked = Blocked(budget, demand);
  // A file that was being read when it was freed goes only afterwards, with no write to show it.
  const Duration every = budget.Tight() ? 1s : kTruncateEvery;
  if (budget.unmeasured <= (blocked ? 0 : budget.max_size / 64) &&
      clock_.Now() < measured_at_ + every)
    return;
  // Staged bytes are counted twice until they are written, and nothing may be refused for that.
  if (blocked && log_.uncommitted().bytes > budget.max_size / 256 && !log_.uncommitted().failing)
    log_.Commit().IgnoreError();
  meter_.Measure();
  measured_at_ = clock_.Now();
}

void SpaceManager::TruncateNow(bool short_of_space) {
  Truncate(log_, {Micros(options_.keep_delivered), clock_.WallMicros(), short_of_space});
  truncated_at_ = clock_.Now();
}

void SpaceManager::TruncateIfDue(const Demand& demand) {
  const Budget budget = meter_.budget();
  const std::vector<storage::Lane> lanes = log_.StagedLanes();
  std::int64_t delivered = 0;
  for (const storage::Lane& lane : lanes) delivered += lane.delivered_bytes();
  const Duration since = clock_.Now() - truncated_at_;
  const bool blocked = Blocked(budget, demand);
  // Nothing is evicted, and no dead letter refused, while delivered events take room.
  const bool at_once =
      demand.dead_letters || demand.sources_changed || (blocked && options_.drop_oldest);
  if (at_once || since >= (blocked ? 1s : kTruncateEvery) || delivered >= kWorthTruncatingAtOnce ||
      ((budget.Tight() || delivered >= budget.volume.for_intake) &&
       delivered >= budget.max_size / 256) ||
      KeepsDelivered(lanes, {Micros(options_.keep_delivered), clock_.WallMicros()},
                     /*expired_only=*/true)) {
    TruncateNow(/*short_of_space=*/false);
  }
}

// Compacting rewrites a space's whole index. To spare the flash, it waits until it frees twice what
// it writes, unless the room is needed.
Status SpaceManager::CompactIfWorthwhile(const Demand& demand) {
  const Budget budget = meter_.budget();
  const bool blocked = Blocked(budget, demand);
  const Duration since = clock_.Now() - compacted_at_;
  if (garbage_unknown_ && (blocked || since >= kTruncateEvery)) {
    RETURN_IF_ERROR(Compact(log_.reader().Spaces()));
    garbage_unknown_ = false;
    return Ok();
  }
  const std::int64_t garbage = budget.all_garbage;
  const bool needed =
      demand.dead_letters || (budget.Tight() && garbage > budget.garbage_allowance());
  const std::int64_t least =
      since >= kCompactEvery ? 1 : std::min(kWorthCompacting, budget.max_size / 64);
  std::vector<std::string> spaces;
  for (const auto& [name, space] : budget.spaces) {
    const bool for_volume =
        garbage >= budget.volume.for_intake &&
        space.garbage >= std::max(kWorthCompactingOnAFullVolume, CostOf(space) / 4);
    if (space.garbage >= std::max(least, 2 * CostOf(space)) || for_volume ||
        (needed && space.garbage > garbage / 16)) {
      spaces.push_back(name);
    }
  }
  // With no space named, it only flushes, which frees the write-ahead files.
  const bool flush =
      blocked && budget.unflushed >= std::min(budget.max_size / 256, kWorthCompacting);
  return spaces.empty() && !flush ? Ok() : Compact(spaces);
}

Status SpaceManager::Compact(const std::vector<std::string>& spaces) {
  const storage::Traffic before = log_.traffic();
  Status status = log_.Compact(spaces);
  // Measured first, so that the freed bytes never count as being in use.
  meter_.Measure();
  if (status.ok()) meter_.OnCompacted(spaces, before);
  compacted_at_ = measured_at_ = clock_.Now();
  return status;
}

// Each space holds a descriptor and some files, also after its source has left the config.
Status SpaceManager::RemoveUnusedSpaces() {
  remove_spaces_at_ = clock_.Now() + kTruncateEvery;
  const std::vector<std::string> sources = meter_.sources();
  std::set<std::string> in_use(sources.begin(), sources.end());
  for (const storage::Lane& lane : log_.StagedLanes()) {
    if (std::ranges::count(sources, lane.origin.source) > 0)
      in_use.insert(lane.contents.stored_under);
  }
  for (const std::string& space : log_.reader().Spaces()) {
    if (space == storage::kMetaSpace || in_use.contains(storage::SourceOf(space))) continue;
    // The deletes that empty it may still be staged.
    RETURN_IF_ERROR(log_.Commit());
    ASSIGN_OR_RETURN(const bool removed, log_.RemoveIfEmpty(space));
    if (removed) meter_.OnRemoved(space);
  }
  return Ok();
}

Status SpaceManager::GiveUpKept(const Demand& demand) {
  for (int round = 0; round < kMaxRounds && options_.keep_delivered > 0s; ++round) {
    const Budget budget = meter_.budget();
    if (!budget.Tight() && !Blocked(budget, demand) && budget.volume.for_intake >= kLittleVolume)
      break;
    if (!KeepsDelivered(log_.StagedLanes(), {}, /*expired_only=*/false)) break;
    // Only a measured total may cost what is kept.
    if (budget.unmeasured > options_.max_size / 64) {
      RETURN_IF_ERROR(log_.Commit());
      meter_.Measure();
      if (round == 0) continue;
    }
    TruncateNow(/*short_of_space=*/true);
    RETURN_IF_ERROR(CompactIfWorthwhile(demand));
  }
  return Ok();
}

Status SpaceManager::Evict(const std::string& source, const Demand& demand) {
  const auto lacking = [&] { return demand.WantedBy(source) - meter_.budget().Room(source); };
  for (int round = 0; round < kMaxRounds && lacking() > 0; ++round) {
    if (KeepsDelivered(log_.StagedLanes(), {}, /*expired_only=*/false)) break;
    RETURN_IF_ERROR(log_.Commit());
    meter_.Measure();
    const std::int64_t bytes = lacking();
    if (bytes <= 0) break;
    // It frees more than is lacking, so that it runs rarely. A backlog too small for that is not
    // what fills the log, and is left to drain.
    ASSIGN_OR_RETURN(
        const auto losses,
        ledger_.cursors.Evict(source, bytes + options_.max_size / 256,
                              bytes + meter_.budget().garbage_allowance(), clock_.WallMicros()));
    if (losses.empty()) break;
    for (const storage::Skip& loss : losses) {
      ReportLoss(health_, loss);
      evicted_[source] += loss.events();
    }
    TruncateNow(/*short_of_space=*/false);
    RETURN_IF_ERROR(CompactIfWorthwhile(demand));
  }
  return Ok();
}

// Evictions can be hours apart, so a source counts as losing events until its backlog has shrunk.
void SpaceManager::ReportEvictions(const Budget& budget) {
  std::erase_if(evicted_, [&](const auto& entry) {
    const auto& [source, events] = entry;
    const Part part{Part::Stage::kLog, source, "drop_oldest for " + source, Part::Kind::kEviction};
    const bool over = budget.Room(source) > budget.PartOf(source) / 3;
    if (over) {
      health_.Fine(
          part, fmt::format("the log has room again, after losing {}", Counted(events, "event")));
    } else {
      health_.Trouble(
          part, Fail(Code::kDataLoss,
                     "the log is full, and its oldest events are being lost: {} so far", events));
    }
    return over;
  });
}

// Records what there is no room for, reports it, and wakes those who wait.
void SpaceManager::Conclude(const Demand& demand) {
  const bool kept =
      KeepsDelivered(log_.StagedLanes(), {}, /*expired_only=*/false) && !log_.uncommitted().failing;
  const Budget budget = meter_.budget();
  // Intake may have used the new room already, and then the next Step can make more.
  const bool settled = !kept && (!options_.drop_oldest || log_.uncommitted().failing ||
                                 budget.unmeasured <= budget.max_size / 256);
  std::vector<std::string> full;
  bool wake = false;
  {
    const MutexLock lock(mutex_);
    std::erase_if(no_room_for_,
                  [&](const auto& entry) { return budget.Room(entry.first) >= entry.second; });
    for (const std::string& source : budget.sources) {
      const std::int64_t wanted = budget.Room(source) <= 0 ? 1 : demand.WantedBy(source);
      if (settled && budget.Room(source) < wanted) no_room_for_[source] = wanted;
      if (!no_room_for_.contains(source)) continue;
      // Some room may be left, but too little for what the source is trying to write.
      if (demand.wanted.contains(source)) refused_until_[source] = clock_.Now() + kFullAfterRefusal;
      if (budget.Room(source) <= 0 || clock_.Now() < refused_until_[source]) full.push_back(source);
    }
    volume_full_ = budget.volume.for_intake <= 0;
    nothing_left_to_free_ =
        demand.dead_letters ? !kept : nothing_left_to_free_ && budget.all_garbage == 0;
    wake = std::exchange(anyone_waits_, Blocked(budget, {}));
  }
  if (wake) options_.on_room();

  ReportEvictions(budget);

  if (budget.volume.for_intake > kWorthCompactingOnAFullVolume) health_.Fine(kVolumePart);
  if (budget.volume.for_intake <= 0) {
    health_.Trouble(kVolumePart, Fail(Code::kResourceExhausted,
                                      "the log's volume is full, so intake pauses until it has "
                                      "room again; the backlog still drains"));
  }
  for (const std::string& source : budget.sources) {
    // The margin keeps a log that hovers at its cap from being reported over and over.
    const std::int64_t margin = options_.drop_oldest ? 0 : budget.max_size / 8;
    const bool is_full = std::ranges::count(full, source) > 0;
    if (!is_full && budget.Room(source) <= std::min(margin, budget.PartOf(source) / 4)) continue;
    is_full ? health_.Trouble(RoomPart(source), FullMessage(budget, source))
            : health_.Fine(RoomPart(source));
    const MutexLock lock(mutex_);
    full_sources_.erase(source);
    // Where dead letters fill it, more of them would not help.
    if (is_full && !IsMostlyDeadLetters(budget.UseOf(source))) full_sources_.insert(source);
  }
}

Status SpaceManager::CompactAllGarbage() {
  std::vector<std::string> spaces;
  for (const auto& [name, space] : meter_.budget().spaces) {
    if (space.garbage > 0) spaces.push_back(name);
  }
  return Compact(spaces);
}

Status SpaceManager::MakeRoomForCopy(const std::string& source, std::int64_t bytes,
                                     storage::Purpose purpose) {
  const MutexLock maintaining(maintenance_);
  for (int round = 0;; ++round) {
    const Budget budget = meter_.budget();
    const std::int64_t spare = budget.Room(source) - 2 * bytes;
    const bool on_volume = 2 * bytes <= budget.volume.for_intake;
    // Any nearer to the cap, drop_oldest would soon evict the very events that are copied.
    const bool in_cap = spare >= budget.max_size / 10;
    if (in_cap && on_volume) return Ok();
    const std::vector<storage::Lane> lanes = log_.StagedLanes();
    const bool keeps = KeepsDelivered(lanes, {}, /*expired_only=*/false);
    const bool is_replay = purpose == storage::Purpose::kReplay;
    // A replay must not give up the kept events that it is reading. They would go before any event
    // is evicted, so it can use the spare room, a part at a time.
    if (round > 0 && is_replay && keeps) {
      const auto is_waiting = [&](const storage::Lane& lane) {
        return lane.purpose == purpose && lane.origin.source == source && !lane.drained();
      };
      if (std::ranges::any_of(lanes, is_waiting))
        return Fail(Code::kAborted, "the log has no room until what is replayed has been sent");
      if (spare >= 0 && on_volume) return Ok();
    }
    if (round > 0 && (is_replay || round == kMaxRounds || !keeps))
      return Fail(Code::kResourceExhausted, "the {} is full", in_cap ? "volume" : "log");
    TruncateNow(/*short_of_space=*/round > 0);
    RETURN_IF_ERROR(CompactAllGarbage());
  }
}

Status SpaceManager::PrepareToFreeRoom() {
  const MutexLock maintaining(maintenance_);
  log_.ReleaseCommandReserve();
  RETURN_IF_ERROR(log_.Commit());
  const Budget budget = meter_.budget();
  const bool short_of_room =
      std::min(budget.RoomForDeadLetters(), budget.volume.for_delivery) < budget.headroom() / 8;
  return short_of_room && budget.all_garbage > 0 ? CompactAllGarbage() : Ok();
}

Status SpaceManager::FreeRoom() {
  const MutexLock maintaining(maintenance_);
  TruncateNow(/*short_of_space=*/false);
  Status status = CompactAllGarbage();
  Conclude({});
  return status;
}

}  // namespace forebay::relay
