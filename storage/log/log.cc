#include "storage/log/log.h"

#include <algorithm>

namespace forebay::storage {
namespace {

std::vector<Lane> Select(const std::map<LaneId, Lane>& all, const std::string& source) {
  std::vector<Lane> lanes;
  lanes.reserve(all.size());
  for (const auto& [id, lane] : all) {
    if (!lane.finished() && (source.empty() || lane.origin.source == source)) lanes.push_back(lane);
  }
  return lanes;
}

std::optional<Lane> Select(const std::map<LaneId, Lane>& all, LaneId id) {
  const auto found = all.find(id);
  if (found == all.end() || found->second.finished()) return std::nullopt;
  return found->second;
}

}  // namespace

Log::Log(std::unique_ptr<Engine> engine, LogOptions options)
    : engine_(std::move(engine)),
      options_(std::move(options)),
      reader_(*engine_, std::bind_front(&Log::DeletedThrough, this), options_.on_damage) {}

Result<std::unique_ptr<Log>> Log::Open(std::unique_ptr<Engine> engine, LogOptions options) {
  auto log = std::unique_ptr<Log>(new Log(std::move(engine), std::move(options)));
  RETURN_IF_ERROR(log->Load());
  return log;
}

Status Log::Load() {
  // The caller learns of damage from the result, so this reader reports to nobody.
  const LogReader reader(*engine_, {}, [](const Status& /*cause*/) {});
  StoreRecord store;
  RETURN_IF_ERROR(reader.ForEach(kMetaSpace, AllKeys(Tag::kStore), &DecodeStore, [&](auto found) {
    store = std::move(found);
    return Ok();
  }));
  if (store.format_version > kFormatVersion) {
    return Fail(Code::kFailedPrecondition,
                "the log has format version {} and this Forebay reads version {}; upgrade Forebay",
                store.format_version, kFormatVersion);
  }
  std::map<LaneId, Lane> lanes;
  RETURN_IF_ERROR(reader.ForEach(kMetaSpace, AllKeys(Tag::kLane), &DecodeLane, [&](Lane lane) {
    FitCursors(options_.consumers, lane);
    lanes[lane.id] = std::move(lane);
    return Ok();
  }));

  const MutexLock committing(commit_mutex_);
  const MutexLock lock(mutex_);
  version_is_stored_ = store.format_version == kFormatVersion && !store.id.empty();
  if (store.format_version == 1) UpgradeVersion1Lanes(lanes);
  for (const auto& [id, lane] : lanes) lane_records_[id] = Put(lane);
  if (store.id.empty()) store.id = options_.id_if_new;
  store.format_version = kFormatVersion;
  id_ = store.id;
  consumers_ = options_.consumers;
  staged_.store = std::move(store);
  staged_.lanes = committed_ = std::move(lanes);
  failed_ = !engine_->Writable();
  return Ok();
}

std::vector<Lane> Log::Lanes(const std::string& source) const {
  const MutexLock lock(mutex_);
  std::vector<Lane> lanes = Select(committed_, source);
  for (Lane& lane : lanes) TakeStagedTimes(lane);
  return lanes;
}

std::optional<Lane> Log::Find(LaneId id) const {
  const MutexLock lock(mutex_);
  std::optional<Lane> lane = Select(committed_, id);
  if (lane) TakeStagedTimes(*lane);
  return lane;
}

// No row may leave with a time that is known to be wrong, so a correction waits for no commit.
void Log::TakeStagedTimes(Lane& committed) const {
  const TimeShifts& staged = staged_.lanes.at(committed.id).times;
  if (staged.revision != committed.times.revision) committed.times = staged;
}

std::vector<Lane> Log::StagedLanes(const std::string& source) const {
  const MutexLock lock(mutex_);
  return Select(staged_.lanes, source);
}

std::optional<Lane> Log::FindStaged(LaneId id) const {
  const MutexLock lock(mutex_);
  return Select(staged_.lanes, id);
}

StoreRecord Log::store() const {
  const MutexLock lock(mutex_);
  return staged_.store;
}

LaneId Log::next_lane() const {
  const MutexLock lock(mutex_);
  return staged_.store.next_lane;
}

std::uint64_t Log::skips_revision() const {
  const MutexLock lock(mutex_);
  return skips_revision_;
}

std::uint64_t Log::appends_revision() const {
  const MutexLock lock(mutex_);
  return appends_revision_;
}

Sequence Log::DeletedThrough(LaneId id) const {
  const MutexLock lock(mutex_);
  const auto found = staged_.lanes.find(id);
  return found == staged_.lanes.end() ? kLastPossible : found->second.truncated.sequence;
}

Traffic Log::traffic() const {
  const MutexLock lock(mutex_);
  return staged_.traffic;
}

std::int64_t Log::written_bytes() const {
  const MutexLock lock(mutex_);
  return staged_.written_bytes;
}

Uncommitted Log::uncommitted() const {
  const MutexLock lock(mutex_);
  return {failed_ || !staged_.batch.empty(), staged_.batch.bytes + writing_bytes_,
          last_sync_ != Sync::kWithWitness, failed_, staged_.batch.sync != Sync::kNo};
}

std::uint64_t Log::Stage(absl::FunctionRef<void(Change&)> edit) {
  std::uint64_t commit = 0;
  {
    const MutexLock lock(mutex_);
    Change change(staged_, consumers_);
    edit(change);
    if (staged_.batch.empty()) return last_commit_;
    commit = commits_begun_ + 1;
  }
  options_.on_staged();
  return commit;
}

std::uint64_t Log::last_commit() const {
  const MutexLock lock(mutex_);
  return last_commit_;
}

void Log::SetConsumers(const std::string& source, std::vector<Consumer> consumers) {
  {
    // A commit that is under way would put the old cursors back among the committed lanes.
    const MutexLock committing(commit_mutex_);
    const MutexLock lock(mutex_);
    consumers_[source] = std::move(consumers);
    Change change(staged_, consumers_);
    for (const Lane* lane : change.Lanes(source)) {
      FitCursors(consumers_, change.Edit(lane->id, Sync::kYes));
      if (committed_.contains(lane->id)) FitCursors(consumers_, committed_.at(lane->id));
    }
  }
  options_.on_staged();
}

void Log::BeginEra(Era era) {
  const MutexLock lock(mutex_);
  staged_.era = era;
}

void Log::CorrectEra(Era era) {
  Stage([&](Change& change) {
    mutex_.AssumeHeld();
    if (staged_.era.id == era.id) staged_.era = era;
    for (const auto& [id, lane] : staged_.lanes) {
      if (lane.times.Has(era.id)) change.Edit(id, Sync::kYes).times.Correct(era);
    }
    ++appends_revision_;
  });
}

Status Log::Reported(Status status) const {
  if (IsStoreDamage(status)) options_.on_damage(status);
  return status;
}

Status Log::WriteBatch(Sync sync, const std::vector<Lane>& changed, const StoreRecord& store) {
  std::vector<Mutation>& mutations = writing_.mutations;
  const std::size_t staged = mutations.size();
  if (writing_.store_changed) mutations.push_back(Put(store));
  for (const Lane& lane : changed) {
    // A finished lane's last record is written too, so that Salvage can tell that it had finished.
    mutations.push_back(lane_records_[lane.id] = Put(lane));
    if (!lane.finished()) continue;
    mutations.push_back(Delete(kMetaSpace, Key(Tag::kLane, lane.id)));
    lane_records_.erase(lane.id);
  }
  std::string summary;
  if (sync != Sync::kNo) {
    AddToSummary(Put(store), summary);
    for (const auto& [id, record] : lane_records_) AddToSummary(record, summary);
  }
  Status status = engine_->Write(mutations, sync, summary);
  mutations.resize(staged);
  return status;
}

Result<std::optional<Committed>> Log::CommitStaged(Sync at_least) {
  std::vector<Lane> changed;
  StoreRecord store;
  bool recover = false;
  {
    const MutexLock lock(mutex_);
    writing_.Absorb(std::exchange(staged_.batch, {}));
    writing_bytes_ = writing_.bytes;
    recover = failed_;
    if (!recover && writing_.empty() && at_least <= last_sync_) return std::nullopt;
    ++commits_begun_;
    // A failure may have taken earlier unsynced cursor moves with it, so every lane is written
    // again. The same write upgrades a store of an older version, in one atomic step.
    if (recover || !version_is_stored_) {
      for (const auto& [id, lane] : staged_.lanes) writing_.lanes.insert(id);
      writing_.store_changed = true;
      writing_.sync = Sync::kWithWitness;
    }
    for (const LaneId id : writing_.lanes) {
      if (staged_.lanes.contains(id)) changed.push_back(staged_.lanes.at(id));
    }
    store = staged_.store;
  }
  const Sync sync = std::max(writing_.sync, at_least);
  writing_since_ = options_.clock->Now();
  Status status = recover ? engine_->Recover() : Ok();
  if (status.ok()) status = WriteBatch(sync, changed, store);
  writing_since_ = kNever;
  Committed committed{.skips_changed = writing_.skips_changed || writing_.store_changed};
  if (status.ok()) writing_ = {};

  const MutexLock lock(mutex_);
  failed_ = !status.ok();
  RETURN_IF_ERROR(status);
  version_is_stored_ = true;
  last_commit_ = commits_begun_;
  last_sync_ = sync;
  writing_bytes_ = 0;
  skips_revision_ += committed.skips_changed ? 1 : 0;
  for (Lane& lane : changed) {
    bool& appended = committed.sources[lane.origin.source];
    if (lane.finished()) {
      committed_.erase(lane.id);
      staged_.lanes.erase(lane.id);
    } else {
      Lane& before = committed_[lane.id];
      const bool grew = before.id == 0 || before.durable != lane.durable;
      appended |= grew;
      appends_revision_ += grew ? 1 : 0;
      before = std::move(lane);
    }
  }
  return committed;
}

Status Log::Commit(Sync at_least) {
  Result<std::optional<Committed>> wrote;
  {
    const MutexLock committing(commit_mutex_);
    wrote = CommitStaged(at_least);
  }
  if (wrote.ok() && *wrote) options_.on_committed(**wrote);
  return Reported(wrote.status());
}

Status Log::Compact(const std::vector<std::string>& spaces) {
  RETURN_IF_ERROR(Commit(Sync::kWithWitness));
  const Status status = Reported(engine_->Compact(spaces));
  if (status.ok()) return Ok();
  const MutexLock committing(commit_mutex_);
  return Failed(status);
}

Result<bool> Log::RemoveIfEmpty(const std::string& space) {
  // Every key begins with a letter.
  const auto is_empty = [&]() -> Result<bool> {
    ASSIGN_OR_RETURN(const auto first, engine_->Scan(space, {"", "\x7F"}, 1));
    return first.empty();
  };
  if (!is_empty().value_or(false)) return false;
  // The lanes' records must not come back from before the deletes.
  RETURN_IF_ERROR(Commit(Sync::kWithWitness));
  const MutexLock committing(commit_mutex_);
  if (const Uncommitted work = uncommitted(); work.failing || work.unsynced) return false;
  if (!is_empty().value_or(false)) return false;
  if (const Status status = engine_->Remove(space); !status.ok()) return Failed(status);
  const MutexLock lock(mutex_);
  staged_.traffic.erase(space);
  return true;
}

Status Log::Failed(Status status) {
  const MutexLock lock(mutex_);
  failed_ = true;
  return status;
}

}  // namespace forebay::storage
