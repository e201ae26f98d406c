#include "control/execute.h"

#include <algorithm>
#include <mutex>

#include "base/clock.h"
#include "config/row_shape.h"
#include "control/dead_letters.h"
#include "relay/ledger/reset.h"
#include "storage/log/inspect.h"

namespace forebay::control {
namespace {

// Each halves what is kept of delivered events.
constexpr int kMostReclaims = 7;

std::int64_t DeliveredBytes(const storage::Log& log) {
  std::int64_t bytes = 0;
  for (const storage::Lane& lane : log.Lanes()) bytes += lane.delivered_bytes();
  return bytes;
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

Status ListLog(const storage::Log& log, const wire::ListLog& command, const OnReply& on_reply) {
  ASSIGN_OR_RETURN(const auto lanes, storage::Backlogs(log));
  for (const auto& [lane, backlog] : lanes) {
    wire::Reply reply;
    *reply.mutable_lane() = ToWire(lane, backlog);
    RETURN_IF_ERROR(on_reply(reply));
  }
  if (command.lanes_only()) return Ok();
  return log.reader().ForEachLoss([&](const auto& loss) { return ReplyLoss(loss, on_reply); });
}

Status Read(const storage::Log& log, const wire::Read& command, const OnReply& on_reply) {
  const std::optional<storage::Lane> lane = log.Find(command.lane());
  if (!lane) return Ok();
  storage::Sequence after = command.after();
  if (command.has_since_us()) {
    ASSIGN_OR_RETURN(const auto sought, storage::SeekTime(log, *lane, command.since_us()));
    after = std::max(after, sought);
  }
  Status replied;
  std::int64_t room = command.max_bytes();
  RETURN_IF_ERROR(storage::Walk(log, *lane, after, command.through(), [&](auto block) {
    const auto dead = log.reader().DeadLettersIn(*lane, block.extent);
    wire::Reply reply;
    *reply.mutable_block() = ToWire(std::move(block));
    if (dead.ok()) reply.mutable_block()->mutable_dead_letters()->Add(dead->begin(), dead->end());
    room -= static_cast<std::int64_t>(reply.ByteSizeLong());
    replied = on_reply(reply);
    return replied.ok() && room > 0;
  }));
  return replied;
}

Status Append(storage::Log& log, const wire::Append& command) {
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
  const auto stage = [&] {
    return log.AppendCopy(FromWire(command.origin()),
                          import ? storage::Copy::kImport : storage::Copy::kReplay, blocks,
                          import ? std::optional(FromWire(command.receipt())) : std::nullopt);
  };
  // A reclaim makes the estimate of room true. A replay must not give up what it is reading.
  Status staged = stage();
  const std::int64_t now_us = SystemClock().WallMicros();
  for (int round = 0; !staged.ok() && round < kMostReclaims; ++round) {
    if (round > 0 && (!import || DeliveredBytes(log) < log.budget().max_size() / 64)) break;
    RETURN_IF_ERROR(log.Reclaim(now_us, /*short_of_space=*/round > 0));
    staged = stage();
  }
  RETURN_IF_ERROR(staged);
  return CommitChange(log);
}

Status ListReceipts(const storage::Log& log, const OnReply& on_reply) {
  return log.reader().ForEachReceipt([&](const storage::Receipt& receipt) {
    wire::Reply reply;
    *reply.mutable_receipt() = ToWire(receipt);
    return on_reply(reply);
  });
}

Status Verify(const storage::Log& log, const OnReply& on_reply) {
  return storage::Verify(
      log, [&](const storage::Skip& range) { return ReplyLoss(range, on_reply); },
      [&](int percent) {
        wire::Reply reply;
        reply.set_percent_done(percent);
        return on_reply(reply);
      });
}

Status Drop(const Host& host, const wire::Drop& command, const OnReply& on_reply) {
  const std::optional<storage::Lane> lane = host.log.Find(command.lane());
  if (!lane) return Ok();
  ASSIGN_OR_RETURN(const auto losses, host.drop(*lane, command.through(), command.cause()));
  return CommitLosses(host.log, losses, on_reply);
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
  return CommitLosses(log, losses, on_reply);
}

}  // namespace

bool ChangesLog(const wire::Command& command) {
  const auto action = command.dead_letters().action();
  return command.has_reset() || command.has_append() || command.has_drop() ||
         action == wire::DeadLetters::RETRY || action == wire::DeadLetters::DROP;
}

Status Execute(const Host& host, const wire::Command& command, const OnReply& on_reply) {
  storage::Log& log = host.log;
  // Two retries would each send the same letter, unless one is committed before the other looks.
  static std::mutex one_change_at_a_time;
  std::unique_lock lock(one_change_at_a_time, std::defer_lock);
  if (ChangesLog(command)) {
    lock.lock();
    RETURN_IF_ERROR(Within("nothing was changed", log.Commit()));
  }
  switch (command.command_case()) {
    case wire::Command::kListLog:
      return ListLog(log, command.list_log(), on_reply);
    case wire::Command::kRead:
      return Read(log, command.read(), on_reply);
    case wire::Command::kAppend:
      return Append(log, command.append());
    case wire::Command::kListReceipts:
      return ListReceipts(log, on_reply);
    case wire::Command::kDrop:
      return Drop(host, command.drop(), on_reply);
    case wire::Command::kReset:
      return Reset(log, command.reset(), on_reply);
    case wire::Command::kDeadLetters:
      return Execute(log, command.dead_letters(), on_reply);
    case wire::Command::kVerify:
      return Verify(log, on_reply);
    case wire::Command::kReport: {
      wire::Reply reply;
      reply.set_report_json(host.report_json());
      return on_reply(reply);
    }
    default:
      return Fail(Code::kUnimplemented, "the running relay is too old for this command");
  }
}

}  // namespace forebay::control
