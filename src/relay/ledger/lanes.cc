#include "relay/ledger/lanes.h"

#include <algorithm>

#include "base/text.h"
#include "relay/ledger/source_state.h"

namespace forebay::relay {
namespace {

using storage::Change;
using storage::Lane;
using storage::LaneState;
using storage::Sequence;

// False if the table of allowed moves has no such move, as when another thread ended the lane.
bool Move(Change& change, storage::LaneId id, LaneState to) {
  const Lane* lane = change.Find(id);
  if (lane == nullptr || !lane->is_intake() || !storage::MayMove(lane->state, to)) return false;
  change.Edit(id, storage::Sync::kYes).state = to;
  return true;
}

// The highest number of this partition that any lane has read, also one that has left the store.
// Numbers that the source has since given to other events do not count.
Sequence FurthestRead(const Change& change, const storage::Origin& origin) {
  Sequence furthest = storage::kBeforeFirst;
  for (const Lane* lane : change.Lanes(origin.source)) {
    if (!storage::SameNumbering(lane->origin, origin) || lane->reading.renumbered) continue;
    furthest = std::max({furthest, lane->durable.sequence, lane->reading.read_before});
  }
  return furthest;
}

Lane& OpenIntake(Change& change, const NewLane& next) {
  const Sequence read_before = FurthestRead(change, next.origin);
  Lane& lane = change.OpenLane(next.origin, next.start, storage::Purpose::kIntake);
  lane.reading.read_before = read_before;
  lane.reading.fingerprint = next.fingerprint;
  lane.reading.start_at_ms = next.start_at_ms;
  return lane;
}

std::string DescribeFailOver(const Lane& old, const NewLane& next) {
  return fmt::format(
      "the hub lost its newest events, as in a fail-over. Any that it had after sequence {} were "
      "never read. It gave the numbers to other events, which are read from sequence {} on",
      old.durable.sequence, next.start + 1);
}

// Only the latest intake lane of a partition is read into.
void RetireEarlierLanes(Change& change, const std::string& source) {
  std::map<std::string, std::vector<const Lane*>> by_partition;
  for (const Lane* lane : change.Lanes(source)) {
    if (!lane->is_intake() || lane->ended()) continue;
    std::vector<const Lane*>& earlier = by_partition[lane->origin.partition];
    for (const Lane* other : earlier) {
      if (SameScope(other->origin, lane->origin)) Move(change, other->id, LaneState::kRetired);
    }
    earlier.push_back(lane);
  }
}

}  // namespace

bool SameScope(const storage::Origin& a, const storage::Origin& b) {
  return a.kind == b.kind && std::ranges::equal(a.scope, b.scope, EqualIgnoringCase);
}

std::vector<Lane> Lanes::Current(const storage::Origin& origin) const {
  std::vector<Lane> lanes = log_.StagedLanes(origin.source);
  std::erase_if(lanes, [&](const Lane& lane) {
    return !lane.is_intake() || lane.origin.partition != origin.partition ||
           !SameScope(lane.origin, origin);
  });
  if (lanes.empty() || lanes.back().ended()) return {};
  const storage::Generation latest = lanes.back().origin.generation;
  std::erase_if(lanes, [&](const Lane& lane) { return lane.origin.generation != latest; });
  return lanes;
}

std::vector<Lane> Lanes::Open(const std::vector<NewLane>& lanes) {
  std::vector<Lane> opened;
  log_.Stage([&](Change& change) {
    for (const NewLane& lane : lanes) opened.push_back(OpenIntake(change, lane));
    if (!lanes.empty()) RetireEarlierLanes(change, lanes.front().origin.source);
  });
  return opened;
}

Lane Lanes::OpenOrContinue(const storage::Origin& origin) {
  const std::vector<Lane> lanes = Current(origin);
  storage::Origin next = origin;
  if (!lanes.empty()) next.generation = lanes.back().origin.generation;
  if (!lanes.empty() && lanes.back().origin == next) return lanes.back();
  // A forgotten source of this name may have used the same numbers.
  next.generation.resets = log_.store().forgotten_sources;
  return Open({{next}}).front();
}

Status Lanes::Append(storage::LaneId id, storage::SealedBlock block, storage::Sync sync,
                     const std::optional<storage::Skip>& loss,
                     std::span<const storage::Mutation> memos) {
  Status status;
  log_.Stage([&](Change& change) {
    const Lane* lane = change.Find(id);
    if (lane == nullptr || lane->ended()) {
      status = Fail(Code::kAborted, "the lane has ended");
      return;
    }
    change.NoteEra(id);
    change.Append(id, std::move(block), lane->is_intake() ? sync : storage::Sync::kYes);
    if (loss) losses_.Record(change, {*loss});
    for (const storage::Mutation& memo : memos) change.Write(memo);
  });
  return status;
}

void Lanes::AppendCopy(const storage::Origin& origin, storage::Purpose purpose,
                       std::vector<storage::SealedBlock> blocks,
                       const std::optional<storage::Receipt>& receipt, const Lane::Replay& replay) {
  const Sequence after = blocks.at(0).extent.after;
  log_.Stage([&](Change& change) {
    const std::vector<const Lane*> lanes = change.Lanes(origin.source);
    const auto continued = std::ranges::find_if(lanes, [&](const Lane* lane) {
      return lane->purpose == purpose && lane->origin == origin &&
             lane->durable.sequence == after && lane->replay == replay;
    });
    const storage::LaneId id =
        continued == lanes.end() ? change.OpenLane(origin, after, purpose).id : (*continued)->id;
    Lane& lane = change.Edit(id);
    lane.replay = replay;
    if (!replay.table.empty()) lane.cursors.resize(1);
    for (storage::SealedBlock& block : blocks) change.Append(id, std::move(block));
    if (receipt) change.Write(storage::Put(*receipt));
  });
}

Result<std::optional<storage::Skip>> Lanes::Supersede(storage::LaneId id, const NewLane& next,
                                                      Sequence unread_through,
                                                      storage::SkipCause cause,
                                                      std::int64_t now_us) {
  Result<std::optional<storage::Skip>> loss = Fail(Code::kAborted, "the partition has just moved");
  log_.Stage([&](Change& change) {
    const Lane* found = change.Find(id);
    if (found == nullptr || !storage::MayMove(found->state, LaneState::kSuperseded)) return;
    const Lane old = *found;
    const Sequence read = std::max(FurthestRead(change, old.origin), old.durable.sequence);
    storage::Range unread{read + 1, unread_through};
    const bool recreated = !storage::SameNumbering(old.origin, next.origin);
    const bool failed_over = old.reading.renumbered && !recreated;
    if (recreated || failed_over) unread.last = std::max(unread.last, unread.first);
    loss = std::nullopt;
    if (unread.first <= unread.last) {
      storage::BlockBuilder block(old.durable.sequence);
      block.PassThrough(unread.last);
      change.Append(id, block.Seal(now_us - old.times.ShiftOf(unread.last)));
      loss = storage::SkipOf(old, cause, unread, now_us);
      if (failed_over) {
        (*loss)->cause = storage::SkipCause::kUnknownCount;
        (*loss)->reason = DescribeFailOver(old, next);
      }
      losses_.Record(change, {**loss});
    }
    Lane& successor = OpenIntake(change, next);
    successor.reading.epoch = old.reading.epoch;
    successor.state = old.state;
    Move(change, id, LaneState::kSuperseded);
  });
  return loss;
}

Result<std::vector<storage::Skip>> Lanes::Reset(const NewLane& to, std::int64_t now_us) {
  std::vector<storage::Skip> losses;
  const auto supersede = [&](std::optional<std::int64_t> created_at_ms, Sequence after,
                             storage::SkipCause cause) -> Status {
    const std::vector<Lane> lanes = Current(to.origin);
    if (lanes.empty()) {
      return Fail(Code::kNotFound,
                  "the log has no position for partition {} yet; let the relay find it first",
                  Printable(to.origin.partition));
    }
    storage::Origin next = lanes.back().origin;
    next.generation = {created_at_ms.value_or(next.generation.created_at_ms),
                       next.generation.resets + 1};
    ASSIGN_OR_RETURN(const auto loss,
                     Supersede(lanes.back().id, {next, after}, after, cause, now_us));
    if (loss) losses.push_back(*loss);
    return Ok();
  };
  // A re-created hub has two things to account for: the old one's end, and the new one's beginning.
  const std::int64_t created_at_ms = to.origin.generation.created_at_ms;
  const std::vector<Lane> lanes = Current(to.origin);
  if (!lanes.empty() && created_at_ms != 0 &&
      created_at_ms != lanes.back().origin.generation.created_at_ms) {
    RETURN_IF_ERROR(
        supersede(created_at_ms, storage::kBeforeFirst, storage::SkipCause::kSourceRecreated));
    if (to.start == storage::kBeforeFirst) return losses;
  }
  RETURN_IF_ERROR(supersede(std::nullopt, to.start, storage::SkipCause::kReset));
  return losses;
}

void Lanes::SetLease(storage::LaneId id, std::int64_t epoch, bool handed_over) {
  log_.Stage([&](Change& change) {
    if (Move(change, id, handed_over ? LaneState::kHandedOver : LaneState::kOpen))
      change.Edit(id).reading.epoch = epoch;
  });
}

void Lanes::MarkRenumbered(const storage::Origin& origin, Sequence last) {
  log_.Stage([&](Change& change) {
    for (const Lane* lane : change.Lanes(origin.source)) {
      if (lane->is_intake() && lane->origin.partition == origin.partition &&
          lane->durable.sequence > last) {
        change.Edit(lane->id, storage::Sync::kYes).reading.renumbered = true;
      }
    }
  });
}

void Lanes::MarkReplicated(storage::LaneId id) {
  log_.Stage([&](Change& change) {
    const Lane* lane = change.Find(id);
    if (lane != nullptr && !lane->reading.replicated) change.Edit(id).reading.replicated = true;
  });
}

void Lanes::Retire(const std::string& source) {
  log_.Stage([&](Change& change) {
    for (const Lane* lane : change.Lanes(source)) Move(change, lane->id, LaneState::kRetired);
    ++change.EditStore().forgotten_sources;
  });
}

void Lanes::MarkCheckpointed(storage::LaneId id, storage::Checkpointed position, bool accepted) {
  log_.Stage([&](Change& change) {
    const Lane* lane = change.Find(id);
    if (lane == nullptr) return;
    FOREBAY_CHECK(position.sequence <= lane->acked());
    if (accepted && !lane->reading.checkpoint_accepted)
      change.Edit(id).reading.checkpoint_accepted = true;
    if (position > lane->checkpointed) change.Edit(id).checkpointed = position;
  });
}

Result<std::int64_t> Lanes::Reassign(const std::string& from, const std::string& to,
                                     const std::vector<std::string>& scope, bool keep_position) {
  ASSIGN_OR_RETURN(StateChanges state, SourceState(log_, from).Bequeath(to));
  std::int64_t count = 0;
  log_.Stage([&](Change& change) {
    const storage::Rename rename{from, to, ~storage::LaneId{0}, scope};
    for (const Lane* lane : change.Lanes(from)) {
      storage::Origin origin = lane->origin;
      storage::ApplyRenames({rename}, lane->id, origin);
      if (origin.source == from) continue;
      ++count;
      change.SetOrigin(lane->id, origin);
      if (!keep_position) Move(change, lane->id, LaneState::kRetired);
    }
    if (count == 0) return;
    // While a lane of another scope keeps the old name, the state may be about that lane.
    if (change.Lanes(from).empty()) {
      for (storage::Mutation& mutation : state) change.Write(std::move(mutation));
    }
    storage::StoreRecord& store = change.EditStore();
    store.renames.push_back({from, to, store.next_lane, scope});
    RetireEarlierLanes(change, to);
  });
  return count;
}

std::vector<storage::Rename> Lanes::AdoptRenamed(const std::vector<std::string>& configured,
                                                 const std::vector<storage::Origin>& hubs) {
  std::vector<storage::Rename> renames;
  for (const Lane& lane : log_.StagedLanes()) {
    const storage::Origin& old = lane.origin;
    if (std::ranges::count(configured, old.source) > 0) continue;
    const auto hub = std::ranges::find_if(hubs, [&](const auto& h) { return SameScope(h, old); });
    if (hub != hubs.end() &&
        Reassign(old.source, hub->source, old.scope, /*keep_position=*/true).value_or(0) > 0)
      renames.push_back({old.source, hub->source});
  }
  return renames;
}

}  // namespace forebay::relay
