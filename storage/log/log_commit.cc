// The part of Log that touches the engine: loading, committing and giving space back.
#include <algorithm>
#include <iterator>

#include "storage/log/log.h"
#include "storage/log/records.h"

namespace forebay::storage {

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
  ASSIGN_OR_RETURN(const std::optional<StoreRecord> store, reader_.Store());
  if (!store) return Ok();
  if (store->format_version != kFormatVersion) {
    return Fail(Code::kFailedPrecondition,
                "the log has format version {} and this Forebay reads version {}; upgrade Forebay",
                store->format_version, kFormatVersion);
  }
  if (!store->id.empty()) id_ = store->id;
  next_lane_ = store->next_lane;
  RETURN_IF_ERROR(reader_.ForEachLane([this](const Lane& lane) {
    committed_[lane.id] = lane;
    lane_records_[lane.id] = Put(lane);
    return Ok();
  }));
  latest_ = committed_;
  // The last run may have stopped between a delete and its compaction.
  for (const std::string& space : engine_->Spaces()) spaces_to_reclaim_.insert(space);
  reclaimable_ = 1;
  return Ok();
}

Status Log::WriteTaken(Sync sync, const std::vector<Lane>& changed, LaneId next_lane) {
  if (failed_) RETURN_IF_ERROR(engine_->Recover());
  const std::size_t kept = taken_.mutations.size();
  for (const Lane& lane : changed) {
    taken_.mutations.push_back(lane_records_[lane.id] = Put(lane));
    if (!lane.finished()) continue;
    taken_.mutations.push_back({Mutation::Kind::kDelete, kMetaSpace, Key(Tag::kLane, lane.id)});
    lane_records_.erase(lane.id);
  }
  std::string summary;
  if (sync != Sync::kNo) {
    const Mutation store = Put(StoreRecord{.id = id_, .next_lane = next_lane});
    AddToSummary(store.key, store.value, summary);
    for (const auto& [id, record] : lane_records_) AddToSummary(record.key, record.value, summary);
  }
  const Status status = engine_->Write(taken_.mutations, sync, summary);
  taken_.mutations.resize(kept);
  return status;
}

Status Log::Commit(Sync at_least) {
  std::unique_lock committing(commit_mutex_);
  std::unique_lock lock(mutex_);
  std::ranges::move(staged_.mutations, std::back_inserter(taken_.mutations));
  taken_.lanes.merge(staged_.lanes);
  taken_.bytes += staged_.bytes;
  taken_.letter_bytes += staged_.letter_bytes;
  taken_.sync = std::max(taken_.sync, staged_.sync);
  taken_.changes_skips |= staged_.changes_skips;
  staged_ = {};
  std::vector<Lane> changed;
  for (const auto& [id, lane] : latest_) {
    // A failure may have taken earlier unsynced progress with it.
    if (failed_ || taken_.lanes.contains(id)) changed.push_back(lane);
  }
  const LaneId next_lane = next_lane_;
  lock.unlock();

  const Sync sync = failed_ ? Sync::kYes : std::max(taken_.sync, at_least);
  if (!failed_ && changed.empty() && taken_.mutations.empty() && sync <= last_sync_) return Ok();
  const Status status = WriteTaken(sync, changed, next_lane);
  failed_ = !status.ok();
  RETURN_IF_ERROR(Suspect(status));
  last_sync_ = sync;

  lock.lock();
  for (const Lane& lane : changed) {
    committed_[lane.id] = lane;
    if (!lane.finished()) continue;
    committed_.erase(lane.id);
    latest_.erase(lane.id);
  }
  if (taken_.changes_skips) ++skips_revision_;
  uncommitted_bytes_ -= taken_.bytes;
  uncommitted_letter_bytes_ -= taken_.letter_bytes;
  lock.unlock();
  taken_ = {};
  committing.unlock();
  options_.on_committed();
  return Ok();
}

Status Log::Suspect(Status status) const {
  if (IsStoreDamage(status)) options_.on_damage(status);
  return status;
}

void Log::Truncate(const Retention& retention) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, committed] : committed_) {
    const Sequence from = latest_.at(id).truncated.sequence;
    const Sequence acked = committed.progress.acked.sequence;
    if (acked <= from) continue;
    // A mark may be ahead of what is committed.
    const Sequence through = std::min(acked, Retain(Change(id), acked, retention));
    if (through <= from) continue;
    const std::string space = BlockSpace(committed.origin.source);
    StageDelete(space, Keys(Tag::kIndex, id, from, through));
    StageDelete(space, Keys(Tag::kBlock, id, from, through));
    spaces_to_reclaim_.insert(space);
    Change(id).truncated = {through};
  }
}

bool Log::WouldGiveUpKept(std::int64_t now_us, bool short_of_space) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(latest_, [&](const auto& entry) {
    return short_of_space ? !entry.second.kept.empty()
                          : Expired(entry.second, {options_.keep_delivered_us, now_us});
  });
}

Status Log::Reclaim(std::int64_t now_us, bool short_of_space) {
  const std::scoped_lock reclaiming(reclaim_mutex_);
  const std::int64_t freeing = Reclaimable();
  // Truncate sees only committed acks, so every ack counted above is committed first.
  RETURN_IF_ERROR(Commit());
  Truncate({options_.keep_delivered_us, now_us, short_of_space});
  std::unique_lock lock(mutex_);
  std::set<std::string> spaces = std::exchange(spaces_to_reclaim_, {});
  lock.unlock();
  Status status = Commit(Sync::kYes);
  if (status.ok()) status = Suspect(engine_->Reclaim({spaces.begin(), spaces.end()}));
  if (!status.ok()) {
    const std::scoped_lock committing(commit_mutex_);
    failed_ = true;
  }
  Measure();

  lock.lock();
  if (!status.ok()) spaces_to_reclaim_.merge(spaces);
  RETURN_IF_ERROR(status);
  reclaimable_ -= freeing;
  // Only now is it known how much room there really is.
  std::int64_t delivered = 0;
  for (const auto& [id, lane] : latest_) delivered += lane.delivered_bytes();
  if (!options_.drop_oldest || delivered >= options_.max_size / 128) return Ok();
  for (const std::string& source : options_.sources) {
    excess_[source] = budget_.Excess(source, std::exchange(refused_bytes_[source], 0));
  }
  lock.unlock();
  options_.on_committed();
  return Ok();
}

void Log::Measure() {
  WatchVolume();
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

void Log::WatchVolume() {
  const std::int64_t spare = engine_->Spare();
  std::unique_lock lock(mutex_);
  const bool was_full = budget_.spare() <= 0;
  budget_.SetSpare(spare - 2 * uncommitted_bytes_);
  const bool opened = was_full && budget_.spare() > 0;
  lock.unlock();
  if (opened) options_.on_committed();
}

}  // namespace forebay::storage
