#include "storage/log.h"

#include <algorithm>
#include <iterator>
#include <limits>

#include "storage/records.h"

namespace forebay::storage {
namespace {

// Sources pause at the first amount of uncommitted bytes, and are refused past the second.
constexpr std::int64_t kBusyBytes = std::int64_t{2} << 20;
constexpr std::int64_t kMaxUncommittedBytes = std::int64_t{16} << 20;

bool Finished(const Lane& lane) {
  return lane.resend && lane.truncated.sequence == lane.durable.sequence;
}

}  // namespace

Log::Log(std::unique_ptr<Engine> engine, LogOptions options)
    : engine_(std::move(engine)),
      options_(std::move(options)),
      reader_(*engine_),
      id_(options_.id_if_new),
      budget_(options_.max_size, options_.sources) {}

Result<std::unique_ptr<Log>> Log::Open(std::unique_ptr<Engine> engine, LogOptions options) {
  auto log = std::unique_ptr<Log>(new Log(std::move(engine), std::move(options)));
  RETURN_IF_ERROR(log->Load());
  log->Measure();
  return log;
}

Status Log::Load() {
  ASSIGN_OR_RETURN(const auto stored, engine_->Get(kMetaSpace, kStoreKey));
  if (!stored) return Ok();
  ASSIGN_OR_RETURN(const StoreRecord store, DecodeStore(*stored));
  if (store.format_version != kFormatVersion) {
    return Fail(Code::kFailedPrecondition,
                "the log has format version {} and this Forebay reads version {}; upgrade Forebay",
                store.format_version, kFormatVersion);
  }
  id_ = store.id;
  next_lane_ = store.next_lane;
  ASSIGN_OR_RETURN(const auto entries, engine_->Scan(kMetaSpace, AllKeys(Tag::kLane),
                                                     std::numeric_limits<std::size_t>::max()));
  for (const Entry& entry : entries) {
    ASSIGN_OR_RETURN(committed_[LaneOf(entry.key)], DecodeLane(entry));
  }
  latest_ = committed_;
  // The last run may have stopped between a delete and its compaction.
  for (const std::string& space : engine_->Spaces()) spaces_to_reclaim_.insert(space);
  reclaimable_ = 1;
  return Ok();
}

std::vector<Lane> Log::Lanes(const std::string& source) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Lane> lanes;
  for (const auto& [id, lane] : committed_) {
    if (source.empty() || lane.origin.source == source) lanes.push_back(lane);
  }
  return lanes;
}

std::optional<Lane> Log::Find(LaneId id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = committed_.find(id);
  return found == committed_.end() ? std::nullopt : std::optional(found->second);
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

void Log::StagePut(std::string space, std::string key, std::string value) {
  const auto bytes = std::ssize(key) + std::ssize(value);
  budget_.Wrote(SourceOf(space), bytes);
  written_since_measure_[SourceOf(space)] += bytes;
  staged_.bytes += bytes;
  uncommitted_bytes_ += bytes;
  staged_.needs_sync = true;
  staged_.mutations.push_back(
      {Mutation::Kind::kPut, std::move(space), std::move(key), std::move(value)});
}

void Log::StageDelete(std::string space, KeyRange range) {
  staged_.mutations.push_back({Mutation::Kind::kDeleteRange, std::move(space),
                               std::move(range.from), std::move(range.until)});
}

LaneId Log::StageLane(const NewLane& lane, bool resend) {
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
  staged_.lanes.insert(id);
  StagePut(kMetaSpace, kStoreKey, Encode(StoreRecord{.id = id_, .next_lane = next_lane_}));
  return id;
}

void Log::StageBlock(Lane& lane, SealedBlock block) {
  const Extent extent = block.extent;
  FOREBAY_CHECK(extent.after == lane.durable.sequence && extent.last > extent.after);
  const std::string space = BlockSpace(lane.origin.source);
  StagePut(space, Key(Tag::kIndex, lane.id, extent.last),
           Encode(IndexEntry{extent, lane.appended_events, lane.appended_bytes}));
  lane.durable = {extent.last};
  lane.appended_events += extent.events;
  lane.appended_bytes += std::ssize(block.bytes);
  StagePut(space, Key(Tag::kBlock, lane.id, extent.last), std::move(block.bytes));
}

std::vector<LaneId> Log::OpenLanes(const std::vector<NewLane>& lanes) {
  std::vector<LaneId> ids;
  {
    const std::scoped_lock lock(mutex_);
    for (const NewLane& lane : lanes) ids.push_back(StageLane(lane, /*resend=*/false));
  }
  options_.on_staged();
  return ids;
}

Room Log::RoomFor(const std::string& source) const {
  const std::scoped_lock lock(mutex_);
  if (budget_.Room(source) <= 0) return Room::kFull;
  return uncommitted_bytes_ > kBusyBytes ? Room::kBusy : Room::kOpen;
}

std::int64_t Log::uncommitted_bytes() const {
  const std::scoped_lock lock(mutex_);
  return uncommitted_bytes_;
}

bool Log::Busy() const { return uncommitted_bytes() > kMaxUncommittedBytes; }

Status Log::Append(LaneId id, SealedBlock block, std::optional<Skip> loss) {
  {
    const std::scoped_lock lock(mutex_);
    const std::string& source = latest_.at(id).origin.source;
    const std::int64_t room = budget_.Room(source);
    const bool fits = 2 * std::ssize(block.bytes) <= room + Headroom(options_.max_size) / 4;
    // A block too large ever to fit would stop its lane for good, so a quiet log takes it anyway.
    const bool alone = latest_.at(id).drained() && room > budget_.Used(source);
    if (!fits && !alone) return Fail(Code::kResourceExhausted, "the log is full");
    if (uncommitted_bytes_ > kMaxUncommittedBytes) {
      return Fail(Code::kResourceExhausted, "the disk is not keeping up");
    }
    StageBlock(Change(id), std::move(block));
    if (loss) StagePut(kMetaSpace, Key(Tag::kLoss, id, loss->last), Encode(*loss));
  }
  options_.on_staged();
  return Ok();
}

void Log::Acknowledge(LaneId id, const Progress& progress, const std::vector<DeadLetter>& letters,
                      const std::vector<Skip>& losses) {
  {
    const std::scoped_lock lock(mutex_);
    Lane& lane = Change(id);
    FOREBAY_CHECK(progress.acked >= lane.progress.acked);
    FOREBAY_CHECK(progress.acked.sequence <= committed_.at(id).durable.sequence);
    if (lane.appended_events > 0) {
      const std::int64_t events =
          std::min(progress.acked.sequence - lane.progress.acked.sequence, lane.appended_events);
      reclaimable_ += events * (lane.appended_bytes / lane.appended_events);
    }
    ++reclaimable_;
    lane.progress = progress;
    for (const DeadLetter& letter : letters) {
      StagePut(DeadLetterSpace(lane.origin.source), Key(Tag::kDeadLetter, id, letter.sequence),
               Encode(letter));
      if (lane.resend) continue;  // its first lane has put the skip on record
      StagePut(kMetaSpace, Key(Tag::kDeadLetterSkip, id, letter.sequence),
               Encode(Skip{lane.origin, /*dead_letter=*/true, letter.sequence, letter.sequence,
                           letter.reason, letter.at_us}));
    }
    for (const Skip& loss : losses) {
      StagePut(kMetaSpace, Key(Tag::kLoss, id, loss.last), Encode(loss));
    }
  }
  options_.on_staged();
}

void Log::MarkCheckpointed(LaneId id, Checkpointed position) {
  const std::optional<Lane> before = Find(id);
  FOREBAY_CHECK(before && position.sequence <= before->progress.acked.sequence);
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

void Log::Truncate() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, committed] : committed_) {
    const Sequence from = latest_.at(id).truncated.sequence;
    const Sequence through = committed.progress.acked.sequence;
    if (through <= from) continue;
    const std::string space = BlockSpace(committed.origin.source);
    StageDelete(space, Keys(Tag::kIndex, id, from, through));
    StageDelete(space, Keys(Tag::kBlock, id, from, through));
    spaces_to_reclaim_.insert(space);
    Change(id).truncated = {through};
  }
}

void Log::StageRemoval(const DeadLetter& letter) {
  const std::string space = DeadLetterSpace(letter.origin.source);
  staged_.mutations.push_back(
      {Mutation::Kind::kDelete, space, Key(Tag::kDeadLetter, letter.lane, letter.sequence)});
  staged_.needs_sync = true;
  spaces_to_reclaim_.insert(space);
  reclaimable_ += std::ssize(letter.event) + 1;
}

void Log::DropDeadLetters(const std::vector<DeadLetter>& letters) {
  const std::scoped_lock lock(mutex_);
  for (const DeadLetter& letter : letters) StageRemoval(letter);
}

void Log::ResendDeadLetters(const std::vector<DeadLetter>& letters) {
  const std::scoped_lock lock(mutex_);
  std::map<LaneId, LaneId> new_lanes;
  for (const DeadLetter& letter : letters) {
    if (!new_lanes.contains(letter.lane)) {
      new_lanes[letter.lane] = StageLane({letter.origin, letter.sequence - 1}, /*resend=*/true);
    }
    Lane& lane = Change(new_lanes[letter.lane]);
    BlockBuilder block(lane.durable.sequence);
    block.Add(letter.sequence, letter.event);
    StageBlock(lane, block.Seal(letter.received_at_us));
    StageRemoval(letter);
  }
}

Status Log::WriteTaken(Sync sync, const std::vector<Lane>& changed) {
  if (failed_) RETURN_IF_ERROR(engine_->Recover());
  const std::size_t kept = taken_.mutations.size();
  for (const Lane& lane : changed) {
    taken_.mutations.push_back({Finished(lane) ? Mutation::Kind::kDelete : Mutation::Kind::kPut,
                                kMetaSpace, Key(Tag::kLane, lane.id), Encode(lane)});
  }
  const Status status = engine_->Write(taken_.mutations, sync);
  taken_.mutations.resize(kept);
  return status;
}

Status Log::Commit(Sync at_least) {
  std::unique_lock committing(commit_mutex_);
  std::vector<Lane> changed;
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::move(staged_.mutations, std::back_inserter(taken_.mutations));
    taken_.lanes.merge(staged_.lanes);
    taken_.bytes += staged_.bytes;
    taken_.needs_sync |= staged_.needs_sync;
    staged_ = {};
    for (const auto& [id, lane] : latest_) {
      // A failure may have taken earlier unsynced progress with it.
      if (failed_ || taken_.lanes.contains(id)) changed.push_back(lane);
    }
  }
  const bool sync = taken_.needs_sync || failed_ || at_least == Sync::kYes;
  if (changed.empty() && taken_.mutations.empty() && !(sync && unsynced_)) return Ok();

  const Status status = WriteTaken(sync ? Sync::kYes : Sync::kNo, changed);
  failed_ = !status.ok();
  RETURN_IF_ERROR(status);
  unsynced_ = !sync;
  {
    const std::scoped_lock lock(mutex_);
    for (Lane& lane : changed) {
      const LaneId id = lane.id;
      if (Finished(lane)) {
        committed_.erase(id);
        latest_.erase(id);
      } else {
        committed_[id] = std::move(lane);
      }
    }
    uncommitted_bytes_ -= taken_.bytes;
  }
  taken_ = {};
  committing.unlock();
  options_.on_committed();
  return Ok();
}

Status Log::Reclaim() {
  std::set<std::string> spaces;
  std::int64_t freeing = 0;
  {
    const std::scoped_lock lock(mutex_);
    freeing = reclaimable_;
  }
  // Truncate sees only committed acks, so every ack counted above is committed first.
  RETURN_IF_ERROR(Commit());
  Truncate();
  {
    const std::scoped_lock lock(mutex_);
    spaces.swap(spaces_to_reclaim_);
  }
  Status status = Commit(Sync::kYes);
  if (status.ok()) status = engine_->Reclaim({spaces.begin(), spaces.end()});
  {
    const std::scoped_lock lock(mutex_);
    if (status.ok()) reclaimable_ -= freeing;
    if (!status.ok()) spaces_to_reclaim_.merge(spaces);
  }
  Measure();
  return status;
}

void Log::Measure() {
  {
    const std::scoped_lock lock(mutex_);
    written_since_measure_ = {{"", uncommitted_bytes_}};
  }
  const DiskUsage usage = engine_->Measure();
  std::map<std::string, std::int64_t> by_source;
  for (const auto& [space, bytes] : usage.by_space) by_source[SourceOf(space)] += bytes;
  {
    const std::scoped_lock lock(mutex_);
    budget_.Measured(usage.total, std::move(by_source));
    for (const auto& [source, bytes] : written_since_measure_) budget_.Wrote(source, bytes);
  }
  options_.on_committed();
}

Budget Log::budget() const {
  const std::scoped_lock lock(mutex_);
  return budget_;
}

std::int64_t Log::Reclaimable() const {
  const std::scoped_lock lock(mutex_);
  return reclaimable_;
}

}  // namespace forebay::storage
