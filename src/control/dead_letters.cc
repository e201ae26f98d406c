#include "control/dead_letters.h"

#include <set>

#include "base/text.h"

namespace forebay::control {
namespace {

using Action = wire::DeadLetters;

constexpr std::size_t kLettersPerCommit = 1000;
constexpr std::size_t kBytesPerCommit = 4 << 20;

wire::Reply Describe(const storage::DeadLetter& letter, bool with_event) {
  wire::Reply reply;
  wire::DeadLetter& out = *reply.mutable_dead_letter();
  out.set_id(fmt::format("{}:{}", letter.lane, letter.sequence));
  *out.mutable_origin() = ToWire(letter.origin);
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

Status Execute(storage::Log& log, const wire::DeadLetters& command, const OnReply& on_reply) {
  if (command.action() == Action::RETRY || command.action() == Action::DROP) {
    return ChangeDeadLetters(log, command, on_reply);
  }
  return ForEachChosen(log, command, [&](const storage::DeadLetter& letter) {
    return on_reply(Describe(letter, command.action() == Action::SHOW));
  });
}

}  // namespace forebay::control
