// The part of Log that stages changes in memory; log_commit.cc writes them.
#include "storage/log/log.h"

#include <algorithm>

#include "storage/log/records.h"

namespace forebay::storage {
namespace {

// Sources pause at the first amount of uncommitted bytes, and are refused past the second.
constexpr std::int64_t kBusyBytes = std::int64_t{2} << 20;
constexpr std::int64_t kMaxUncommittedBytes = std::int64_t{16} << 20;

std::vector<Lane> Select(const std::map<LaneId, Lane>& all, const std::string& source) {
  std::vector<Lane> lanes;
  for (const auto& [id, lane] : all) {
    if (source.empty() || lane.origin.source == source) lanes.push_back(lane);
  }
  return lanes;
}

}  // namespace

std::vector<Lane> Log::Lanes(const std::string& source) const {
  const std::scoped_lock lock(mutex_);
  return Select(committed_, source);
}

std::vector<Lane> Log::StagedLanes(const std::string& source) const {
  const std::scoped_lock lock(mutex_);
  return Select(latest_, source);
}

std::optional<Lane> Log::Find(LaneId id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = committed_.find(id);
  return found == committed_.end() ? std::nullopt : std::optional(found->second);
}

Sequence Log::DeletedThrough(LaneId id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = latest_.find(id);
  return found == latest_.end() ? kLastPossible : found->second.truncated.sequence;
}

std::uint64_t Log::skips_revision() const {
  const std::scoped_lock lock(mutex_);
  return skips_revision_;
}

LaneId Log::next_lane() const {
  const std::scoped_lock lock(mutex_);
  return next_lane_;
}

Lane& Log::Change(LaneId id) {
  const auto found = latest_.find(id);
  FOREBAY_CHECK(found != latest_.end());
  staged_.lanes.insert(id);
  return found->second;
}

void Log::Stage(Mutation put, Sync sync) {
  const auto bytes = std::ssize(put.key) + std::ssize(put.value);
  const std::string source = SourceOf(put.space);
  budget_.Wrote(source, bytes);
  written_since_measure_[source] += bytes;
  staged_.bytes += bytes;
  uncommitted_bytes_ += bytes;
  staged_.sync = std::max(staged_.sync, sync);
  staged_.mutations.push_back(std::move(put));
}

void Log::StageDelete(std::string space, KeyRange range) {
  staged_.mutations.push_back({Mutation::Kind::kDeleteRange, std::move(space),
                               std::move(range.from), std::move(range.until)});
}

void Log::StageLoss(LaneId lane, const Skip& loss) {
  staged_.changes_skips = true;
  for (Mutation& put : Puts(lane, loss)) Stage(std::move(put));
}

Lane& Log::StageLane(const NewLane& lane, bool resend) {
  FOREBAY_CHECK(lane.start >= kBeforeFirst && lane.start <= kLastPossible);
  const LaneId id = next_lane_++;
  latest_[id] = {.id = id,
                 .origin = lane.origin,
                 .resend = resend,
                 .start = lane.start,
                 .durable = {lane.start},
                 .progress = {.acked = {lane.start}},
                 .checkpointed = {lane.start},
                 .truncated = {lane.start}};
  Stage(Put(StoreRecord{.id = id_, .next_lane = next_lane_}));
  return Change(id);
}

void Log::StageBlock(Lane& lane, SealedBlock block) {
  const Extent extent = block.extent;
  FOREBAY_CHECK(extent.after == lane.durable.sequence && extent.last > extent.after);
  const std::string space = BlockSpace(lane.origin.source);
  const bool kept_elsewhere = !lane.resend && options_.replayable.contains(lane.origin.source);
  const Sync sync = kept_elsewhere ? Sync::kButWitness : Sync::kYes;
  Stage(Put(space, Key(Tag::kIndex, lane.id, extent.last),
            Encode(IndexEntry{extent, lane.appended_events, lane.appended_bytes})),
        sync);
  lane.durable = {extent.last};
  lane.appended_events += extent.events;
  lane.appended_bytes += std::ssize(block.bytes);
  Stage(Put(space, Key(Tag::kBlock, lane.id, extent.last), std::move(block.bytes)), sync);
}

std::vector<LaneId> Log::OpenLanes(const std::vector<NewLane>& lanes) {
  std::vector<LaneId> ids;
  {
    const std::scoped_lock lock(mutex_);
    for (const NewLane& lane : lanes) ids.push_back(StageLane(lane, /*resend=*/false).id);
  }
  options_.on_staged();
  return ids;
}

Result<std::optional<Skip>> Log::Supersede(LaneId id, const NewLane& next, Skip unread) {
  std::unique_lock lock(mutex_);
  if (!latest_.contains(id) || latest_.at(id).closed || latest_.at(id).retired) {
    return Fail(Code::kAborted, "the partition has just moved");
  }
  Lane& lane = Change(id);
  lane.closed = true;
  unread.origin = lane.origin;
  unread.first = 0;
  for (const auto& [other_id, other] : latest_) {
    Origin same_numbering = other.origin;
    same_numbering.generation.resets = lane.origin.generation.resets;
    if (same_numbering == lane.origin) {
      unread.first = std::max(unread.first, other.durable.sequence + 1);
    }
  }
  const bool renumbered =
      next.origin.generation.created_at_ms != lane.origin.generation.created_at_ms;
  if (renumbered) unread.last = std::max(unread.last, unread.first);
  const bool lost = unread.first <= unread.last;
  if (lost) {
    BlockBuilder block(lane.durable.sequence);
    block.PassThrough(unread.last);
    StageBlock(lane, block.Seal(unread.at_us));
    StageLoss(id, unread);
  }
  Lane& successor = StageLane(next, /*resend=*/false);
  successor.epoch = lane.epoch;
  successor.given_up = lane.given_up;
  lock.unlock();
  options_.on_staged();
  return lost ? std::optional(unread) : std::nullopt;
}

void Log::SetLease(LaneId id, std::int64_t epoch, bool given_up) {
  {
    const std::scoped_lock lock(mutex_);
    Lane& lane = Change(id);
    lane.epoch = epoch;
    lane.given_up = given_up;
    staged_.sync = Sync::kYes;
  }
  options_.on_staged();
}

void Log::Retire(LaneId id) {
  const std::scoped_lock lock(mutex_);
  if (latest_.contains(id)) Change(id).retired = true;
}

void Log::MarkRenumbered(const Origin& origin, Sequence last) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, lane] : latest_) {
    if (lane.origin.source == origin.source && lane.origin.partition == origin.partition &&
        lane.durable.sequence > last && !lane.resend && !lane.finished()) {
      Change(id).renumbered = true;
      staged_.sync = Sync::kYes;
    }
  }
}

Room Log::RoomFor(const std::string& source) const {
  const std::scoped_lock lock(mutex_);
  if (budget_.Room(source) <= 0 || budget_.spare() <= 0) return Room::kFull;
  return uncommitted_bytes_ > kBusyBytes ? Room::kBusy : Room::kOpen;
}

std::int64_t Log::uncommitted_bytes() const {
  const std::scoped_lock lock(mutex_);
  return uncommitted_bytes_;
}

bool Log::Busy() const {
  const std::scoped_lock lock(mutex_);
  return uncommitted_letter_bytes_ > kMaxUncommittedBytes;
}

Status Log::Append(LaneId id, SealedBlock block, std::optional<Skip> loss) {
  {
    const std::scoped_lock lock(mutex_);
    const Lane& lane = latest_.at(id);
    if (lane.closed) return Fail(Code::kAborted, "the lane is closed");
    const std::string& source = lane.origin.source;
    const std::int64_t room = budget_.Room(source);
    const std::int64_t needed = 2 * std::ssize(block.bytes);
    // A block too large ever to fit would stop its lane for good, so a quiet log takes it anyway.
    const bool alone = lane.drained() && room > budget_.Used(source);
    if (needed > room + Headroom(options_.max_size) / 4 && !alone) {
      // The next Reclaim can then make room for it.
      if (options_.drop_oldest && std::exchange(refused_bytes_[source], needed) == 0)
        ++reclaimable_;
      return Fail(Code::kResourceExhausted, "the log is full");
    }
    if (budget_.spare() <= 0) return Fail(Code::kResourceExhausted, "the volume is full");
    if (uncommitted_bytes_ > kMaxUncommittedBytes) {
      return Fail(Code::kResourceExhausted, "the disk is not keeping up");
    }
    StageBlock(Change(id), std::move(block));
    if (loss) StageLoss(lane.carrier(), *loss);
  }
  options_.on_staged();
  return Ok();
}

Status Log::AppendCopy(const Origin& origin, Copy copy, std::vector<SealedBlock> blocks,
                       const std::optional<Receipt>& receipt) {
  std::int64_t needed = 0;
  for (const SealedBlock& block : blocks) needed += 2 * std::ssize(block.bytes);
  const Sequence after = blocks.at(0).extent.after;
  {
    const std::scoped_lock lock(mutex_);
    // Any nearer to the cap, drop_oldest would make room by losing the very events that are copied.
    if (needed + options_.max_size / 10 > budget_.Room(origin.source)) {
      return Fail(Code::kResourceExhausted, "the log is full");
    }
    if (needed > budget_.spare()) return Fail(Code::kResourceExhausted, "the volume is full");
    const auto continued = std::ranges::find_if(latest_, [&](const auto& entry) {
      const Lane& lane = entry.second;
      return lane.copy == copy && lane.origin == origin && lane.durable.sequence == after &&
             !lane.finished();
    });
    Lane& lane = continued == latest_.end() ? StageLane({origin, after}, /*resend=*/true)
                                            : Change(continued->first);
    lane.copy = copy;
    for (SealedBlock& block : blocks) StageBlock(lane, std::move(block));
    if (receipt) Stage(Put(*receipt));
  }
  options_.on_staged();
  return Ok();
}

void Log::Acknowledge(LaneId id, const Progress& progress, const Passed& passed) {
  {
    const std::scoped_lock lock(mutex_);
    Lane& lane = Change(id);
    FOREBAY_CHECK(progress.acked >= lane.progress.acked);
    FOREBAY_CHECK(progress.acked.sequence <= committed_.at(id).durable.sequence);
    const std::int64_t delivered_before = lane.delivered_bytes();
    lane.progress = progress;
    reclaimable_ += lane.delivered_bytes() - delivered_before + 1;
    if (!passed.worth_keeping) lane.kept = {{progress.acked.sequence, kLongAgo}};
    for (const DeadLetter& letter : passed.letters) StageLetter(lane, letter);
    for (const Skip& loss : passed.losses) StageLoss(lane.carrier(), loss);
    for (const Skip& range : passed.to_fetch_again) {
      Lane& again = StageLane({lane.origin, range.first - 1}, /*resend=*/true);
      again.parent = lane.carrier();
      again.fetch_through = range.last;
    }
  }
  options_.on_staged();
}

void Log::StageLetter(const Lane& lane, const DeadLetter& letter) {
  staged_.changes_skips = true;
  for (Mutation& put : Puts(letter)) {
    staged_.letter_bytes += std::ssize(put.value);
    uncommitted_letter_bytes_ += std::ssize(put.value);
    Stage(std::move(put));
  }
  if (lane.resend && lane.parent == 0) return;  // its first lane has put the skip on record
  Stage(Put(kMetaSpace, Key(Tag::kDeadLetterSkip, lane.carrier(), letter.sequence),
            Encode(SkipOf(letter))));
}

void Log::MarkCheckpointed(LaneId id, Checkpointed position) {
  const std::optional<Lane> before = Find(id);
  if (!before) return;  // retired, and gone
  FOREBAY_CHECK(position.sequence <= before->progress.acked.sequence);
  if (position <= before->checkpointed) return;
  // Dead letters' skips were kept only to travel with the checkpoint.
  const KeyRange skips =
      Keys(Tag::kDeadLetterSkip, id, before->checkpointed.sequence, position.sequence);
  const auto found = engine_->Scan(kMetaSpace, skips, 1);
  {
    const std::scoped_lock lock(mutex_);
    Lane& lane = Change(id);
    lane.checkpointed = std::max(lane.checkpointed, position);
    if (found.ok() && !found->empty()) StageDelete(kMetaSpace, skips);
  }
  options_.on_staged();
}

void Log::StageRemoval(const DeadLetter& letter) {
  const std::string space = DeadLetterSpace(letter.origin.source);
  for (const Tag tag : {Tag::kDeadLetter, Tag::kDeadLetterListing}) {
    staged_.mutations.push_back(
        {Mutation::Kind::kDelete, space, Key(tag, letter.lane, letter.sequence)});
  }
  staged_.sync = Sync::kYes;
  staged_.changes_skips = true;
  spaces_to_reclaim_.insert(space);
  reclaimable_ += std::ssize(letter.event) + 1;
  if (!letter.damaged) return;
  StageLoss(letter.lane,
            {letter.origin, false, letter.sequence, letter.sequence, letter.reason, letter.at_us});
}

void Log::DropDeadLetters(const std::vector<DeadLetter>& letters) {
  const std::scoped_lock lock(mutex_);
  for (const DeadLetter& letter : letters) StageRemoval(letter);
}

void Log::ResendDeadLetters(const std::vector<DeadLetter>& letters) {
  const std::scoped_lock lock(mutex_);
  std::map<LaneId, LaneId> new_lanes;
  for (const DeadLetter& letter : letters) {
    StageRemoval(letter);
    if (letter.damaged) continue;
    if (!new_lanes.contains(letter.lane)) {
      new_lanes[letter.lane] = StageLane({letter.origin, letter.sequence - 1}, /*resend=*/true).id;
    }
    Lane& lane = Change(new_lanes[letter.lane]);
    BlockBuilder block(lane.durable.sequence);
    block.Add(letter.sequence, letter.event);
    StageBlock(lane, block.Seal(letter.received_at_us));
  }
}

Budget Log::budget() const {
  const std::scoped_lock lock(mutex_);
  return budget_;
}

std::int64_t Log::Reclaimable() const {
  const std::scoped_lock lock(mutex_);
  return reclaimable_;
}

std::int64_t Log::TakeExcess(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  const auto found = excess_.extract(source);
  return found ? found.mapped() : 0;
}

}  // namespace forebay::storage
