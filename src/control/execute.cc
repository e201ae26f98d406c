#include "control/execute.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/text.h"
#include "config/row_shape.h"
#include "relay/reset.h"

namespace forebay::control {
namespace {

using Action = wire::DeadLetters;

constexpr std::size_t kLettersPerCommit = 1000;
constexpr std::size_t kBytesPerCommit = 4 << 20;

// What is staged stays staged, so a failure here is a delay and not a refusal.
Status CommitChange(storage::Log& log) {
  return Within("not written yet; a running relay applies it once the log can be written",
                log.Commit());
}

Status ListLog(const storage::Log& log, const OnReply& on_reply) {
  for (storage::Lane lane : log.Lanes()) {
    Result<storage::Backlog> pending = log.reader().Pending(lane);
    if (!pending.ok()) {  // a running relay may have delivered and deleted it meanwhile
      const std::optional<storage::Lane> now = log.Find(lane.id);
      if (!now) continue;
      pending = log.reader().Pending(lane = *now);
    }
    ASSIGN_OR_RETURN(const storage::Backlog backlog, std::move(pending));
    wire::Reply reply;
    wire::Lane& out = *reply.mutable_lane();
    out.set_id(lane.id);
    out.set_source(lane.origin.source);
    out.set_partition(lane.origin.partition);
    out.set_resend(lane.resend);
    out.set_closed(lane.closed);
    if (lane.parent != 0) out.set_fetch_through(lane.fetch_through);
    out.set_durable(lane.durable.sequence);
    out.set_acked(lane.progress.acked.sequence);
    out.set_checkpointed(lane.checkpointed.sequence);
    out.set_truncated(lane.truncated.sequence);
    out.set_pending_events(backlog.events);
    out.set_pending_bytes(backlog.bytes);
    if (backlog.oldest_received_at_us)
      out.set_oldest_received_at_us(*backlog.oldest_received_at_us);
    RETURN_IF_ERROR(on_reply(reply));
  }
  return log.reader().ForEachLoss(
      [&](const storage::Skip& loss) { return on_reply(ToReply(loss)); });
}

Status Reset(storage::Log& log, const wire::Reset& command, const OnReply& on_reply) {
  std::vector<storage::NewLane> moves;
  for (const wire::Reset::Move& move : command.moves()) {
    const storage::Origin origin{command.source(),
                                 config::kEventHubsKind,
                                 {command.scope().begin(), command.scope().end()},
                                 move.partition(),
                                 {command.created_at_ms()}};
    moves.push_back({origin, move.after()});
  }
  // One that must fail goes first, so that nothing has changed by then.
  std::ranges::stable_partition(moves, [&](const storage::NewLane& move) {
    return relay::CurrentLanes(log, move.origin).empty();
  });
  std::vector<storage::Skip> losses;
  for (const storage::NewLane& move : moves) {
    ASSIGN_OR_RETURN(const auto lost, relay::ResetPartition(log, move, SystemClock().WallMicros()));
    losses.insert(losses.end(), lost.begin(), lost.end());
  }
  RETURN_IF_ERROR(CommitChange(log));
  for (const storage::Skip& loss : losses) RETURN_IF_ERROR(on_reply(ToReply(loss)));
  return Ok();
}

wire::Reply Describe(const storage::DeadLetter& letter, bool with_event) {
  wire::Reply reply;
  wire::DeadLetter& out = *reply.mutable_dead_letter();
  out.set_id(fmt::format("{}:{}", letter.lane, letter.sequence));
  out.set_source(letter.origin.source);
  out.set_partition(letter.origin.partition);
  out.set_kind(letter.origin.kind);
  for (const std::string& part : letter.origin.scope) out.add_scope(part);
  out.set_received_at_us(letter.received_at_us);
  out.set_sequence(letter.sequence);
  out.set_reason(letter.reason);
  out.set_at_us(letter.at_us);
  out.set_size(std::ssize(letter.event));
  if (with_event) out.set_event(letter.event);
  return reply;
}

// Visits nothing unless every id names a dead letter.
Status ForEachChosen(const storage::Log& log, const wire::DeadLetters& command,
                     const std::function<Status(storage::DeadLetter)>& visit) {
  if (command.ids().empty()) return log.reader().ForEachDeadLetter(command.source(), visit);
  std::set<std::pair<storage::LaneId, storage::Sequence>> chosen;
  for (const std::string& id : command.ids()) {
    const auto parts = Split(Trim(id), ':');
    const auto lane = ParseNumber<storage::LaneId>(parts.front()).value_or(0);
    const auto sequence = ParseNumber(parts.back()).value_or(-1);
    ASSIGN_OR_RETURN(const auto letter, log.reader().FindDeadLetter(lane, sequence));
    if (parts.size() != 2 || !letter ||
        (!command.source().empty() && letter->origin.source != command.source())) {
      return Fail(Code::kNotFound, "there is no dead letter {}; `forebay deadletter ls` lists them",
                  Printable(id));
    }
    chosen.emplace(lane, sequence);
  }
  for (const auto& [lane, sequence] : chosen) {
    ASSIGN_OR_RETURN(auto letter, log.reader().FindDeadLetter(lane, sequence));
    if (letter) RETURN_IF_ERROR(visit(*std::move(letter)));
  }
  return Ok();
}

Status ChangeDeadLetters(storage::Log& log, const wire::DeadLetters& command,
                         const OnReply& on_reply) {
  // A letter that fails again comes back under a new lane, and must not be taken a second time.
  const storage::LaneId first_new_lane = log.next_lane();
  std::vector<storage::DeadLetter> letters;
  std::size_t bytes = 0;
  const auto commit = [&]() -> Status {
    if (command.action() == Action::RETRY) log.ResendDeadLetters(letters);
    if (command.action() == Action::DROP) log.DropDeadLetters(letters);
    RETURN_IF_ERROR(CommitChange(log));
    for (const auto& letter : letters) RETURN_IF_ERROR(on_reply(Describe(letter, false)));
    letters.clear();
    bytes = 0;
    return Ok();
  };
  RETURN_IF_ERROR(ForEachChosen(log, command, [&](storage::DeadLetter letter) {
    if (letter.lane >= first_new_lane) return Ok();
    bytes += letter.event.size();
    letters.push_back(std::move(letter));
    return letters.size() < kLettersPerCommit && bytes < kBytesPerCommit ? Ok() : commit();
  }));
  return commit();
}

}  // namespace

wire::Reply ToReply(const storage::Skip& range) {
  wire::Reply reply;
  wire::Loss& out = *reply.mutable_loss();
  out.set_source(range.origin.source);
  out.set_partition(range.origin.partition);
  out.set_first(range.first);
  out.set_last(range.last);
  out.set_cause(range.cause);
  out.set_at_us(range.at_us);
  return reply;
}

bool ChangesLog(const wire::Command& command) {
  const auto action = command.dead_letters().action();
  return command.has_reset() || action == Action::RETRY || action == Action::DROP;
}

Status Execute(storage::Log& log, const wire::Command& command, const OnReply& on_reply) {
  // Two retries would each send the same letter, unless the first is committed before the second
  // looks.
  static std::mutex one_change_at_a_time;
  std::unique_lock lock(one_change_at_a_time, std::defer_lock);
  if (ChangesLog(command)) {
    lock.lock();
    RETURN_IF_ERROR(Within("nothing was changed", log.Commit()));
  }
  if (command.has_list_log()) return ListLog(log, on_reply);
  if (command.has_reset()) return Reset(log, command.reset(), on_reply);
  if (command.has_verify()) {
    return log.Verify([&](const storage::Skip& range) { return on_reply(ToReply(range)); });
  }
  if (!command.has_dead_letters()) {
    return Fail(Code::kUnimplemented, "the running relay is too old for this command");
  }
  if (ChangesLog(command)) return ChangeDeadLetters(log, command.dead_letters(), on_reply);
  return ForEachChosen(log, command.dead_letters(), [&](const storage::DeadLetter& letter) {
    return on_reply(Describe(letter, command.dead_letters().action() == Action::SHOW));
  });
}

}  // namespace forebay::control
