#include "tests/simulation/commands.h"

#include "control/execute.h"

namespace forebay::simulation {
namespace {

Result<std::vector<wire::Reply>> Execute(Gateway& gateway, const wire::Command& command) {
  std::vector<wire::Reply> replies;
  RETURN_IF_ERROR(control::Execute({gateway.context()}, command, [&](const wire::Reply& reply) {
    replies.push_back(reply);
    return Ok();
  }));
  return replies;
}

// Asks page after page, as the command line does. Returns the ids of the letters.
Result<std::vector<std::string>> OnDeadLetters(Gateway& gateway, wire::DeadLetters::Action action,
                                               const std::vector<std::string>& ids) {
  wire::Command command;
  wire::DeadLetters& letters = *command.mutable_dead_letters();
  letters.set_action(action);
  letters.mutable_ids()->Add(ids.begin(), ids.end());
  gateway.auditor.letters_were_removed |= action != wire::DeadLetters::LIST;
  std::vector<std::string> seen;
  while (true) {
    ASSIGN_OR_RETURN(const auto replies, Execute(gateway, command));
    for (const wire::Reply& reply : replies) {
      if (reply.has_dead_letter()) seen.push_back(reply.dead_letter().id());
    }
    if (replies.empty() || !replies.back().has_more()) return seen;
    *letters.mutable_after() = replies.back().more();
  }
}

wire::Command AppendCommand(const storage::Origin& origin, storage::SealedBlock block) {
  wire::Command command;
  *command.mutable_append()->mutable_origin() = control::ToWire(origin);
  *command.mutable_append()->add_blocks() = control::ToWire(std::move(block));
  return command;
}

}  // namespace

Status RetryDeadLetters(Gateway& gateway, const std::vector<std::string>& ids) {
  gateway.Say("deadletter retry");
  return OnDeadLetters(gateway, wire::DeadLetters::RETRY, ids).status();
}

Status DropDeadLetters(Gateway& gateway) {
  gateway.Say("deadletter drop");
  return OnDeadLetters(gateway, wire::DeadLetters::DROP, {}).status();
}

std::vector<std::string> DeadLetterIds(Gateway& gateway) {
  return OnDeadLetters(gateway, wire::DeadLetters::LIST, {}).value();
}

Status DropBacklog(Gateway& gateway, storage::LaneId lane, storage::Sequence through) {
  gateway.Say(fmt::format("wal drop of lane {} through {}", lane, through));
  gateway.auditor.allowed_causes.insert(storage::SkipCause::kDroppedByOperator);
  wire::Command command;
  command.mutable_drop()->set_lane(lane);
  command.mutable_drop()->set_through(through);
  return Execute(gateway, command).status();
}

Status ResetPartition(Gateway& gateway, Input partition, storage::Sequence after) {
  const storage::Origin origin = gateway.OriginOf(partition);
  gateway.Say(fmt::format("partition reset of {} to after {}", origin.partition, after));
  gateway.auditor.allowed_causes.insert(storage::SkipCause::kReset);
  wire::Command command;
  wire::Reset& reset = *command.mutable_reset();
  reset.set_source(origin.source);
  reset.set_kind(origin.kind);
  reset.mutable_scope()->Add(origin.scope.begin(), origin.scope.end());
  reset.set_created_at_ms(origin.generation.created_at_ms);
  wire::Reset::Move& move = *reset.add_moves();
  move.set_partition(origin.partition);
  move.set_after(after);
  return Execute(gateway, command).status();
}

Status Import(Gateway& gateway, storage::Sequence first, std::int64_t count) {
  gateway.Say("wal import");
  std::vector<std::string> bodies;
  storage::BlockBuilder block(first - 1);
  for (std::int64_t i = 0; i < count; ++i)
    block.Add(first + i, gateway.world.EventOf(bodies.emplace_back(gateway.world.NewBody())));
  wire::Command command =
      AppendCommand(gateway.OriginOf(Input::kHttp), block.Seal(gateway.world.clock.WallMicros()));
  *command.mutable_append()->mutable_receipt() = control::ToWire(
      storage::Receipt{std::hash<std::string>()(bodies.back()), {first, first + count - 1}});
  RETURN_IF_ERROR(Execute(gateway, command).status());
  gateway.owed.insert(gateway.owed.end(), bodies.begin(), bodies.end());
  return Ok();
}

Status Replay(Gateway& gateway, const storage::Lane& lane) {
  if (lane.truncated.sequence == lane.acked()) return Ok();
  gateway.Say("wal replay");
  ASSIGN_OR_RETURN(storage::SealedBlock block,
                   gateway.context().log.reader().Fetch(lane, lane.truncated.sequence));
  RETURN_IF_ERROR(storage::Block().Open(block));
  return Execute(gateway, AppendCommand(lane.origin, std::move(block))).status();
}

}  // namespace forebay::simulation
