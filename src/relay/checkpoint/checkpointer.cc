#include "relay/checkpoint/checkpointer.h"

#include <algorithm>

namespace forebay::relay {
namespace {

constexpr std::size_t kMaxSkipsPerMove = 1000;
constexpr Duration kRetryRefusedMoves = 30s;

Part CheckpointPart(const storage::Origin& origin) {
  return PartitionPart(origin, Part::Stage::kLakebase, "checkpoint of ");
}

// The acked position passes damaged events at once. A checkpoint waits until they have been fetched
// again and delivered, or found to be lost.
storage::Sequence AccountedFor(const storage::Lane& lane, const std::vector<storage::Lane>& all) {
  storage::Sequence through = lane.progress.acked.sequence;
  for (const storage::Lane& other : all) {
    if (other.parent != lane.id || (other.drained() && !other.wants_fetching())) continue;
    through = std::min(through, other.progress.acked.sequence);
  }
  return through;
}

// A new generation's checkpoint replaces the old one's, and so passes all of its backlog.
bool WaitsForOlderGeneration(const storage::Lane& lane, const std::vector<storage::Lane>& all) {
  return lane.origin.generation.resets > 0 && std::ranges::any_of(all, [&](const auto& old) {
           return old.closed && old.id < lane.id && old.origin.source == lane.origin.source &&
                  old.origin.partition == lane.origin.partition &&
                  AccountedFor(old, all) < old.durable.sequence;
         });
}

// After an outage, a relay must have renewed its leases well before others take them for dead.
Duration LongestPause(const std::vector<Ownership*>& shared_hubs) {
  Duration pause = 15s;
  for (const Ownership* hub : shared_hubs) pause = std::min(pause, hub->lease() / 6);
  return pause;
}

}  // namespace

Checkpointer::Checkpointer(const Context& context, CheckpointStore* store, Duration interval,
                           std::function<void()> wake, std::vector<Ownership*> shared_hubs)
    : context_(context),
      store_(store),
      interval_(interval),
      wake_(std::move(wake)),
      shared_hubs_(std::move(shared_hubs)),
      backoff_(200ms, LongestPause(shared_hubs_), context.seed) {}

void Checkpointer::Ask(const std::string& source, std::vector<StartProposal> proposals) {
  {
    const std::scoped_lock lock(mutex_);
    questions_[source] = std::move(proposals);
  }
  wake_();
}

std::optional<std::vector<Checkpoint>> Checkpointer::TakeAnswer(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  auto answer = answers_.extract(source);
  return answer ? std::optional(std::move(answer.mapped())) : std::nullopt;
}

bool Checkpointer::unreachable() const {
  const std::scoped_lock lock(mutex_);
  return unreachable_;
}

Instant Checkpointer::Step() {
  const Instant now = context_.clock.Now();
  const bool failing = unreachable();
  if (failing && now < due_) return due_;
  Status status = Answer();
  const Result<Instant> leases_due = status.ok() ? TendLeases() : status;
  status = leases_due.status();
  if (status.ok() && (now >= due_ || std::ranges::any_of(shared_hubs_, &Ownership::yielding))) {
    // Half the interval is left for the write, so that it lands within the interval of its ack.
    due_ = now + interval_ / 2;
    status = Advance();
  }
  if (status.ok()) {
    backoff_.Reset();
    if (reached_) context_.health.Fine(kLakebasePart, "connected");
  } else {
    for (Ownership* hub : shared_hubs_) hub->OnStoreFailure();
    reached_ = false;
    due_ = context_.clock.Now() + backoff_.Next();
    context_.health.Trouble(kLakebasePart, context_.log.Suspect(status));
  }
  if (failing == status.ok()) {
    {
      const std::scoped_lock lock(mutex_);
      unreachable_ = !status.ok();
    }
    wake_();
  }
  return status.ok() ? std::min(due_, *leases_due) : due_;
}

Result<Instant> Checkpointer::TendLeases() {
  Instant due = kNever;
  for (Ownership* hub : shared_hubs_) {
    ASSIGN_OR_RETURN(const Instant next, hub->Step(*store_));
    due = std::min(due, next);
  }
  return due;
}

Status Checkpointer::Finish() {
  RETURN_IF_ERROR(Advance());
  for (Ownership* hub : shared_hubs_) RETURN_IF_ERROR(hub->Quit(*store_));
  return Ok();
}

Status Checkpointer::Answer() {
  std::unique_lock lock(mutex_);
  while (!questions_.empty()) {
    auto question = questions_.extract(questions_.begin());
    lock.unlock();
    Result<std::vector<Checkpoint>> answer = store_->Adopt(question.mapped());
    lock.lock();
    if (!answer.ok()) {
      questions_.insert(std::move(question));
      return answer.status();
    }
    answers_[question.key()] = *std::move(answer);
    lock.unlock();
    wake_();
    lock.lock();
  }
  return Ok();
}

Result<Move> Checkpointer::NextMove(const storage::Lane& lane, storage::Sequence through) {
  Move move{lane.origin, lane.start, through};
  move.skips_after = lane.checkpointed.sequence;
  if (through == lane.progress.acked.sequence) move.label = lane.progress.label;
  ASSIGN_OR_RETURN(move.skips, context_.log.reader().Skips(lane.id, lane.checkpointed.sequence,
                                                           move.through, kMaxSkipsPerMove));
  if (move.skips.size() == kMaxSkipsPerMove && move.skips.back().last < move.through) {
    move.through = move.skips.back().last;
    move.label.clear();
  }
  return move;
}

Status Checkpointer::Advance() {
  std::vector<storage::LaneId> lanes;
  std::vector<Move> moves;
  const std::vector<storage::Lane> all = context_.log.Lanes();
  // Another relay may have closed the gap before a move that was refused.
  const bool retry = context_.clock.Now() >= retry_refused_at_;
  if (retry) retry_refused_at_ = context_.clock.Now() + kRetryRefusedMoves;
  std::erase_if(written_, [&](const auto& entry) {
    const auto lane = std::ranges::find(all, entry.first, &storage::Lane::id);
    return lane == all.end() || (retry && lane->checkpointed.sequence < entry.second &&
                                 context_.health.state(CheckpointPart(lane->origin)) != State::kOk);
  });
  for (const storage::Lane& lane : all) {
    if (lane.resend || WaitsForOlderGeneration(lane, all)) continue;
    const storage::Sequence through = AccountedFor(lane, all);
    if (store_ == nullptr) {
      context_.log.MarkCheckpointed(lane.id, {through});
    } else if (!written_.contains(lane.id) || written_[lane.id] < through) {
      lanes.push_back(lane.id);
      ASSIGN_OR_RETURN(moves.emplace_back(), NextMove(lane, through));
    }
  }
  // An idle relay leaves the store alone, so that it can scale to zero.
  if (store_ == nullptr || (moves.empty() && reached_)) return Ok();

  ASSIGN_OR_RETURN(const std::vector<bool> applied, store_->Advance(moves));
  reached_ = true;
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const Part part = CheckpointPart(moves[i].origin);
    written_[lanes[i]] = moves[i].through;
    if (applied[i]) {
      context_.log.MarkCheckpointed(lanes[i], {moves[i].through});
      context_.health.Fine(part);
    } else {
      context_.health.Trouble(
          part, Fail(Code::kAborted,
                     "Lakebase's checkpoint is behind sequence {}, where this relay began, and "
                     "stays there until what lies between is delivered",
                     moves[i].start));
    }
  }
  return Ok();
}

}  // namespace forebay::relay
