#include "relay/checkpoint/checkpointer.h"
#include "relay/checkpoint/earlier_log.h"

#include <algorithm>
#include <set>

namespace forebay::relay {
namespace {

using storage::Lane;
using storage::Sequence;

constexpr Duration kRetryRefusedMoves = 30s;
// An idle relay asks only this often whether the store still has what it wrote, so that Lakebase
// can scale to zero in between.
constexpr Duration kVerifyWhenIdle = 1h;

Part CheckpointPart(const storage::Origin& origin) {
  return PartitionPart(origin, Part::Stage::kLakebase, "checkpoint of ");
}

// How far each intake lane's checkpoint may go now. A lane that has to wait is left out.
std::map<storage::LaneId, Sequence> AccountedFor(const std::vector<Lane>& lanes) {
  std::map<storage::LaneId, Sequence> through;
  for (const Lane& lane : lanes) {
    if (lane.is_intake()) through[lane.id] = lane.acked();
    // The cursor passes damaged events at once. The checkpoint waits until they have been fetched
    // again and delivered, or found to be lost.
    const auto parent = through.find(lane.refetch.parent);
    if (parent != through.end() && (!lane.drained() || lane.wants_fetching()))
      parent->second = std::min(parent->second, lane.acked());
  }
  // A new generation's checkpoint replaces the old one's, and so waits for the old backlog.
  std::map<std::pair<std::string, std::string>, storage::Generation> draining;
  for (const Lane& lane : lanes) {
    if (!lane.is_intake()) continue;
    const std::pair partition(lane.origin.source, lane.origin.partition);
    const auto older = draining.find(partition);
    const bool waits = older != draining.end() && older->second != lane.origin.generation &&
                       lane.origin.generation.resets > 0;
    if (lane.ended() && through[lane.id] < lane.durable.sequence)
      draining.emplace(partition, lane.origin.generation);
    if (waits) through.erase(lane.id);
  }
  return through;
}

// After an outage, a relay must have renewed its leases well before others take them for dead.
Duration LongestPause(const Checkpointer::SharedHubs& shared_hubs) {
  Duration pause = 15s;
  for (const auto& hub : shared_hubs) pause = std::min(pause, hub->lease() / 6);
  return pause;
}

}  // namespace

Checkpointer::Checkpointer(const Context& context, CheckpointStore* store, Duration interval,
                           std::function<void()> wake, SharedHubs shared_hubs)
    : context_(context),
      store_(store),
      interval_(interval),
      wake_(std::move(wake)),
      shared_hubs_(std::move(shared_hubs)),
      backoff_(200ms, LongestPause(shared_hubs_), context.seed),
      store_writes_(context.ledger.journal.store_writes()) {}

void Checkpointer::SetSharedHubs(SharedHubs shared_hubs) {
  shared_hubs_ = std::move(shared_hubs);
  backoff_ = Backoff(200ms, LongestPause(shared_hubs_), context_.seed);
}

void Checkpointer::Forget(const std::string& source) {
  const MutexLock lock(mutex_);
  questions_.erase(source);
  answers_.erase(source);
  if (answering_ == source) answering_.clear();
}

void Checkpointer::Ask(const std::string& source, std::vector<StartProposal> proposals) {
  {
    const MutexLock lock(mutex_);
    questions_[source] = std::move(proposals);
  }
  wake_();
}

std::optional<std::vector<Checkpoint>> Checkpointer::TakeAnswer(const std::string& source) {
  const MutexLock lock(mutex_);
  auto answer = answers_.extract(source);
  return answer ? std::optional(std::move(answer.mapped())) : std::nullopt;
}

bool Checkpointer::unreachable() const {
  const MutexLock lock(mutex_);
  return unreachable_;
}

Instant Checkpointer::Step() {
  const Instant now = context_.clock.Now();
  const bool failing = unreachable();
  if (failing && now < due_) return due_;
  Status status = AnswerQuestions();
  const Result<Instant> leases_due = status.ok() ? RenewLeases() : status;
  status = leases_due.status();
  if (status.ok() && (now >= due_ || std::ranges::any_of(shared_hubs_, &Ownership::releasing))) {
    // Half the interval is left for the write, so that it lands within the interval of its ack.
    due_ = now + interval_ / 2;
    status = WriteCheckpoints();
  }
  if (status.ok()) {
    backoff_.Reset();
    if (connected_) context_.health.Fine(kLakebasePart, "connected");
  } else {
    for (const auto& hub : shared_hubs_) hub->OnStoreFailure();
    connected_ = false;
    due_ = context_.clock.Now() + backoff_.Next();
    context_.health.Trouble(kLakebasePart, status);
  }
  if (failing == status.ok()) {
    {
      const MutexLock lock(mutex_);
      unreachable_ = !status.ok();
    }
    wake_();
  }
  return status.ok() ? std::min(due_, *leases_due) : due_;
}

Result<Instant> Checkpointer::RenewLeases() {
  Instant due = kNever;
  for (const auto& hub : shared_hubs_) {
    ASSIGN_OR_RETURN(const Instant next, hub->Step(*store_));
    due = std::min(due, next);
    // A renewal reads the hub's checkpoints anyway, so an idle relay need not wait to verify them.
    const std::vector<storage::LaneId> behind = hub->TakeLanesAheadOfStore();
    if (std::ranges::any_of(behind, [this](storage::LaneId id) { return written_.contains(id); }))
      OnRolledBack();
  }
  return due;
}

Status Checkpointer::Finish() {
  RETURN_IF_ERROR(WriteCheckpoints());
  for (const auto& hub : shared_hubs_) RETURN_IF_ERROR(hub->ReleaseAll(*store_));
  return Ok();
}

Status Checkpointer::AnswerQuestions() {
  while (true) {
    decltype(questions_)::node_type question;
    {
      const MutexLock lock(mutex_);
      if (questions_.empty()) return Ok();
      question = questions_.extract(questions_.begin());
      answering_ = question.key();
    }
    Result<std::vector<Checkpoint>> answer = store_->Adopt(question.mapped());
    {
      const MutexLock lock(mutex_);
      if (answering_.empty()) continue;
      if (!answer.ok()) {
        questions_.insert(std::move(question));
        return answer.status();
      }
      answers_[question.key()] = *std::move(answer);
    }
    wake_();
  }
}

std::vector<Lane> Checkpointer::AddMoves(std::vector<Lane> lanes, Update& update) {
  const std::map<storage::LaneId, Sequence> accounted_for = AccountedFor(lanes);
  // Another relay may have closed the gap before a move that was refused.
  const bool retry = context_.clock.Now() >= retry_refused_at_;
  if (retry) retry_refused_at_ = context_.clock.Now() + kRetryRefusedMoves;
  std::erase_if(written_, [&](const auto& entry) {
    return !accounted_for.contains(entry.first) || (retry && entry.second.refused);
  });
  std::vector<Lane> moved;
  for (Lane& lane : lanes) {
    const auto through = accounted_for.find(lane.id);
    const auto written = written_.find(lane.id);
    if (through == accounted_for.end() ||
        (written != written_.end() && written->second.through >= through->second)) {
      continue;
    }
    // Once the store has accepted this lane, all before its start is known to be accounted for,
    // even if the store has forgotten that since.
    update.moves.push_back(
        {.origin = lane.origin,
         .start = lane.reading.checkpoint_accepted ? storage::kBeforeFirst : lane.start,
         .through = through->second,
         .label =
             EventLabel::Decode(through->second == lane.acked() ? lane.lowest_cursor().label : ""),
         .skips_after = lane.checkpointed.sequence});
    moved.push_back(std::move(lane));
  }
  return moved;
}

Status Checkpointer::WriteCheckpoints() {
  Journal& journal = context_.ledger.journal;
  // The lanes are read before the journal, so that it has every skip that their cursors passed.
  std::vector<Lane> lanes = context_.log.Lanes();
  if (store_ == nullptr) {
    journal.Discard();
    for (const auto& [id, through] : AccountedFor(lanes))
      context_.ledger.lanes.MarkCheckpointed(id, {through}, /*accepted=*/false);
    return Ok();
  }
  const Result<Journal::Batch> batch = journal.Next();
  if (!batch.ok()) {
    // The fault is on this box, and the store may be well.
    context_.health.Trouble(
        kLogReadsPart, Within("checkpoints wait, since the log cannot be read", batch.status()));
    return Ok();
  }
  context_.health.Fine(kLogReadsPart);
  Update update{.writes_so_far = store_writes_, .skips = batch->skips};
  const std::vector<Lane> moved =
      batch->more ? std::vector<Lane>() : AddMoves(std::move(lanes), update);
  const Instant now = context_.clock.Now();
  if (batch->more) due_ = now;
  if (!update.moves.empty() || !update.skips.empty() || !connected_ || now >= verify_at_) {
    ASSIGN_OR_RETURN(const UpdateResult result, store_->Write(update));
    connected_ = true;
    verify_at_ = now + kVerifyWhenIdle;
    for (const EarlierLog& earlier : result.earlier_logs)
      RecordEarlierLog(context_, sources_, earlier);
    if (result.rolled_back) return OnRolledBack(), Ok();
    store_writes_ = result.writes;
    OnWritten(moved, update, result.applied);
  }
  journal.Confirm(*batch, store_writes_);
  return Ok();
}

void Checkpointer::OnWritten(const std::vector<Lane>& lanes, const Update& update,
                             const std::vector<bool>& applied) {
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const Move& move = update.moves[i];
    written_[lanes[i].id] = {move.through, !applied[i]};
    if (!applied[i]) {
      context_.health.Trouble(
          CheckpointPart(move.origin),
          Fail(Code::kAborted,
               "Lakebase's checkpoint is behind sequence {}, where this relay began, and stays "
               "there until what lies between is delivered",
               lanes[i].start));
      continue;
    }
    context_.ledger.lanes.MarkCheckpointed(lanes[i].id, {move.through}, /*accepted=*/true);
    context_.health.Fine(CheckpointPart(move.origin));
  }
}

void Checkpointer::OnRolledBack() {
  context_.health.Note(Level::kWarning, kLakebasePart.name,
                       "it no longer has what this relay wrote, as after a restore from a backup; "
                       "writing every checkpoint and skipped range again");
  written_.clear();
  store_writes_ = 0;
  context_.ledger.journal.ResendAll();
  due_ = context_.clock.Now();
}

}  // namespace forebay::relay
