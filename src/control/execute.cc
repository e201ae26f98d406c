#include "control/execute.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "control/dead_letters.h"
#include "relay/space/space_manager.h"
#include "storage/log/inspect.h"

namespace forebay::control {
namespace {

using relay::Context;

// What is staged stays staged, so a failure here is a delay and not a refusal.
Status CommitChange(storage::Log& log) {
  return Within("not written yet; a running relay applies it once the log can be written",
                log.Commit());
}

Status ReplyLoss(const storage::Skip& loss, const OnReply& on_reply) {
  wire::Reply reply;
  *reply.mutable_loss() = ToWire(loss);
  return on_reply(reply);
}

Status CommitLosses(storage::Log& log, const std::vector<storage::Skip>& losses,
                    const OnReply& on_reply) {
  RETURN_IF_ERROR(CommitChange(log));
  for (const storage::Skip& loss : losses) RETURN_IF_ERROR(ReplyLoss(loss, on_reply));
  return Ok();
}

Status ListLog(const Context& context, const wire::ListLog& command, const OnReply& on_reply) {
  ASSIGN_OR_RETURN(const auto lanes, storage::Backlogs(context.log));
  for (const storage::LaneBacklog& lane : lanes) {
    wire::Reply reply;
    *reply.mutable_lane() = ToWire(lane);
    RETURN_IF_ERROR(on_reply(reply));
  }
  if (command.lanes_only()) return Ok();
  return context.ledger.losses.ForEach([&](const auto& loss) { return ReplyLoss(loss, on_reply); });
}

// Those that cannot be looked up are left out, so that the events can still be read.
std::set<storage::Sequence> DeadLettersIn(const Context& context, const storage::Lane& lane,
                                          storage::Range range) {
  std::set<storage::Sequence> dead;
  for (const storage::Cursor& cursor : lane.cursors) {
    if (cursor.acked.sequence < range.first || cursor.letter_lane == storage::Cursor::kNeedsAnId)
      continue;
    const storage::LaneId id =
        cursor.letter_lane == storage::Cursor::kUnderTheLanesId ? lane.id : cursor.letter_lane;
    if (const auto found = context.ledger.dead_letters.Within(id, range); found.ok())
      dead.insert(found->begin(), found->end());
  }
  return dead;
}

Status Read(const Context& context, const wire::Read& command, const OnReply& on_reply) {
  const storage::Log& log = context.log;
  const std::optional<storage::Lane> lane = log.Find(command.lane());
  if (!lane) return Ok();
  Status replied;
  std::int64_t room = command.max_bytes();
  RETURN_IF_ERROR(storage::Walk(log, *lane, command.after(), command.through(), [&](auto block) {
    const auto dead = DeadLettersIn(context, *lane, {block.extent.after + 1, block.extent.last});
    wire::Reply reply;
    *reply.mutable_block() = ToWire(std::move(block));
    reply.mutable_block()->mutable_dead_letters()->Add(dead.begin(), dead.end());
    room -= static_cast<std::int64_t>(reply.ByteSizeLong());
    replied = on_reply(reply);
    return replied.ok() && room > 0;
  }));
  return replied;
}

Status Seek(const storage::Log& log, const wire::Seek& command, const OnReply& on_reply) {
  const std::optional<storage::Lane> lane = log.Find(command.lane());
  if (!lane) return Ok();
  ASSIGN_OR_RETURN(const auto position, storage::SeekTime(log, *lane, command.since_us()));
  wire::Reply reply;
  reply.set_position(position);
  return on_reply(reply);
}

Status Append(const Context& context, const wire::Append& command) {
  std::vector<storage::SealedBlock> blocks;
  for (const wire::Block& block : command.blocks()) {
    if (block.after() >= block.last() ||
        (!blocks.empty() && block.after() != blocks.back().extent.last)) {
      return Fail(Code::kInvalidArgument, "the blocks do not follow one another");
    }
    blocks.push_back(FromWire(block));
  }
  if (blocks.empty()) return Ok();
  const bool import = command.has_receipt();
  const storage::Origin origin = FromWire(command.origin());
  std::int64_t bytes = 0;
  for (const storage::SealedBlock& block : blocks)
    bytes += std::ssize(block.bytes) + storage::kBlockOverheadBytes;
  const storage::Purpose purpose = import ? storage::Purpose::kImport : storage::Purpose::kReplay;
  RETURN_IF_ERROR(context.space.MakeRoomForCopy(origin.source, bytes, purpose));
  context.ledger.lanes.AppendCopy(
      origin, purpose, std::move(blocks),
      import ? std::optional(FromWire(command.receipt())) : std::nullopt,
      {command.in_full(), command.table()});
  return CommitChange(context.log);
}

Status ListReceipts(const storage::Log& log, const OnReply& on_reply) {
  return log.reader().ForEach(storage::kMetaSpace, storage::AllKeys(storage::Tag::kReceipt),
                              &storage::DecodeReceipt, [&](const storage::Receipt& receipt) {
                                wire::Reply reply;
                                *reply.mutable_receipt() = ToWire(receipt);
                                return on_reply(reply);
                              });
}

Status Verify(const Context& context, const OnReply& on_reply) {
  relay::DeadLetterChoice all;
  for (relay::DeadLetters::More more = all.after; more;) {
    all.after = *more;
    std::vector<storage::Skip> damaged;
    ASSIGN_OR_RETURN(
        more, context.ledger.dead_letters.List(all, {}, [&](const relay::DeadLetter& letter) {
          if (letter.event == nullptr)
            damaged.emplace_back(letter.listing).cause = storage::SkipCause::kDamagedDeadLetter;
        }));
    for (const storage::Skip& letter : damaged) RETURN_IF_ERROR(ReplyLoss(letter, on_reply));
  }
  return storage::Verify(
      context.log, [&](const storage::Skip& range) { return ReplyLoss(range, on_reply); },
      [&](int percent) {
        wire::Reply reply;
        reply.set_percent_done(percent);
        return on_reply(reply);
      });
}

Status Drop(const Context& context, const wire::Drop& command, const OnReply& on_reply) {
  const auto cause = command.carried_away() ? storage::SkipCause::kCarriedAway
                                            : storage::SkipCause::kDroppedByOperator;
  ASSIGN_OR_RETURN(const auto losses,
                   context.ledger.cursors.Drop(command.lane(), command.through(), cause,
                                               context.clock.WallMicros()));
  for (const storage::Skip& loss : losses) relay::ReportLoss(context.health, loss);
  return CommitLosses(context.log, losses, on_reply);
}

Status Reset(const Context& context, const wire::Reset& command, const OnReply& on_reply) {
  std::vector<relay::NewLane> moves;
  for (const wire::Reset::Move& move : command.moves()) {
    moves.push_back({{command.source(),
                      command.kind(),
                      {command.scope().begin(), command.scope().end()},
                      move.partition(),
                      {command.created_at_ms()}},
                     move.after()});
  }
  relay::Lanes& lanes = context.ledger.lanes;
  // A move that is certain to fail is tried first, so that a failed command changes nothing.
  std::ranges::stable_partition(
      moves, [&](const relay::NewLane& move) { return lanes.Current(move.origin).empty(); });
  std::vector<storage::Skip> losses;
  for (const relay::NewLane& move : moves) {
    ASSIGN_OR_RETURN(const auto lost, lanes.Reset(move, context.clock.WallMicros()));
    losses.insert(losses.end(), lost.begin(), lost.end());
  }
  return CommitLosses(context.log, losses, on_reply);
}

Status Reassign(const Context& context, const wire::Reassign& command) {
  if (std::ranges::count(context.space.budget().sources, command.from()) > 0) {
    return Fail(Code::kFailedPrecondition,
                "the running relay still has the source {}; restart it with the new config first",
                Printable(command.from()));
  }
  RETURN_IF_ERROR(
      context.ledger.lanes.Reassign(command.from(), command.to(), {}, command.keep_position())
          .status());
  return CommitChange(context.log);
}

Status Pause(const Context& context, const wire::Pause& command) {
  const auto stage = command.intake() ? relay::Pauses::kIntake : relay::Pauses::kDelivery;
  for (const std::string& source : command.sources()) {
    command.resume() ? context.ledger.pauses.Resume(source, stage)
                     : context.ledger.pauses.Pause(source, stage, context.clock.WallMicros());
    context.health.Note(
        Level::kInfo, relay::SourcePart(source).name,
        fmt::format("{} is {} by a command", command.intake() ? "intake" : "delivery",
                    command.resume() ? "resumed" : "paused"));
  }
  return Within("it applies now, but not after a restart until the log can be written",
                context.log.Commit());
}

Status ListMessages(const OnReply& on_reply) {
  for (const std::string& message : RecentMessages()) {
    wire::Reply reply;
    reply.set_message(message);
    RETURN_IF_ERROR(on_reply(reply));
  }
  return Ok();
}

bool FreesRoom(const wire::Command& command) {
  const auto action = command.dead_letters().action();
  return command.has_drop() || action == wire::DeadLetters::RETRY ||
         action == wire::DeadLetters::DROP;
}

Status Dispatch(const Host& host, const wire::Command& command, const OnReply& on_reply) {
  const Context& context = host.context;
  switch (command.command_case()) {
    case wire::Command::kListLog:
      return ListLog(context, command.list_log(), on_reply);
    case wire::Command::kRead:
      return Read(context, command.read(), on_reply);
    case wire::Command::kSeek:
      return Seek(context.log, command.seek(), on_reply);
    case wire::Command::kAppend:
      return Append(context, command.append());
    case wire::Command::kListReceipts:
      return ListReceipts(context.log, on_reply);
    case wire::Command::kDrop:
      return Drop(context, command.drop(), on_reply);
    case wire::Command::kReset:
      return Reset(context, command.reset(), on_reply);
    case wire::Command::kReassign:
      return Reassign(context, command.reassign());
    case wire::Command::kPause:
      return Pause(context, command.pause());
    case wire::Command::kListMessages:
      return ListMessages(on_reply);
    case wire::Command::kDeadLetters:
      return Execute(context, command.dead_letters(), on_reply);
    case wire::Command::kVerify:
      return Verify(context, on_reply);
    case wire::Command::kReport: {
      wire::Reply reply;
      reply.set_report_json(host.report_json());
      return on_reply(reply);
    }
    default:
      return Fail(Code::kUnimplemented, "the running relay is too old for this command");
  }
}

}  // namespace

bool ChangesLog(const wire::Command& command) {
  return command.has_reset() || command.has_append() || command.has_reassign() ||
         command.has_pause() || FreesRoom(command);
}

Status Execute(const Host& host, const wire::Command& command, const OnReply& on_reply) {
  if (!ChangesLog(command)) return Dispatch(host, command, on_reply);
  relay::SpaceManager& space = host.context.space;
  const bool frees_room = FreesRoom(command);
  // Resuming delivery may be the only way to make a full log writable again.
  if (!command.has_pause())
    RETURN_IF_ERROR(Within("nothing was changed",
                           frees_room ? space.PrepareToFreeRoom() : host.context.log.Commit()));
  const Status done = Dispatch(host, command, on_reply);
  host.on_changed();
  RETURN_IF_ERROR(done);
  // On a full volume, another program could take the reserve's room before the relay uses it.
  return frees_room && space.budget().volume.for_intake <= 0 ? space.FreeRoom() : Ok();
}

}  // namespace forebay::control
