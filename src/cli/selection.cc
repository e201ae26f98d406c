#include "cli/selection.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "cli/output.h"

namespace forebay::cli {
namespace {

constexpr std::int64_t kLargestPageBytes = 4 << 20;

// The position before the range's first event of that time or later.
Result<storage::Sequence> Seek(control::Session& session, const LaneRange& range,
                               std::int64_t since_us) {
  wire::Command command;
  command.mutable_seek()->set_lane(range.lane.id());
  command.mutable_seek()->set_since_us(since_us);
  storage::Sequence found = range.through;
  RETURN_IF_ERROR(session.Execute(command, [&](const wire::Reply& reply) {
    found = std::min(range.through, std::max(range.after, reply.position()));
    return Ok();
  }));
  return found;
}

}  // namespace

Result<std::optional<std::int64_t>> ParseMoment(const char* flag, const std::string& text) {
  if (text.empty()) return std::nullopt;
  std::string_view age = Trim(text);
  if (Lower(age).ends_with("ago")) age.remove_suffix(3);
  if (const auto ago = ParseSpan(age)) {
    return SystemClock().WallMicros() - *ago;
  }
  if (const auto instant = ParseInstant(Trim(text))) return instant;
  return Fail(Code::kInvalidArgument,
              "{}: {}. Give a time with its zone, as in 2026-01-02T03:04:05Z, or an age, as in 15m "
              "or 90d; minutes are a small m",
              flag,
              ParseTime(Trim(text)).ok() ? "it names no time zone"
                                         : "it is not a time, or not plainly one");
}

std::string LaneRange::Name() const {
  return Printable(fmt::format("source {} partition {}", origin.source, origin.partition));
}

Result<std::vector<wire::Lane>> ListLanes(control::Session& session) {
  wire::Command command;
  command.mutable_list_log()->set_lanes_only(true);
  std::vector<wire::Lane> lanes;
  RETURN_IF_ERROR(session.Execute(command, [&](const wire::Reply& reply) {
    lanes.push_back(reply.lane());
    return Ok();
  }));
  SortLanes(lanes);
  return lanes;
}

bool Chooses(const Selection& selection, const std::string& source, const std::string& partition) {
  const std::string_view only_source = Trim(selection.source);
  const std::string_view only_partition = Trim(selection.partition);
  return (only_source.empty() || EqualIgnoringCase(source, only_source)) &&
         (only_partition.empty() || partition == only_partition);
}

Status ChooseLanes(const config::Outline& outline, const Selection& selection,
                   std::vector<wire::Lane>& lanes) {
  const std::string source(Trim(selection.source));
  const bool has_source = std::ranges::any_of(lanes, [&](const wire::Lane& lane) {
    return Chooses({.source = source}, lane.origin().source(), "");
  });
  std::erase_if(lanes, [&](const wire::Lane& lane) {
    return !Chooses(selection, lane.origin().source(), lane.origin().partition());
  });
  if (!lanes.empty()) return Ok();
  if (has_source) {
    return Fail(Code::kInvalidArgument, "the log has no partition {}; `forebay wal ls` lists them",
                Printable(Trim(selection.partition)));
  }
  if (source.empty() || outline.Find(source) != nullptr) return Ok();
  return Fail(Code::kInvalidArgument, "the log has no source {}; {}", Printable(source),
              source.starts_with('-') ? "give a count as in -n 5" : "`forebay wal ls` lists them");
}

Result<std::vector<LaneRange>> Select(const config::Outline& outline, const Selection& selection,
                                      Stage stage) {
  ASSIGN_OR_RETURN(const auto since_us, ParseMoment("--since", selection.since));
  ASSIGN_OR_RETURN(const auto until_us, ParseMoment("--until", selection.until));
  if (selection.from > selection.to || (since_us && until_us && *since_us > *until_us)) {
    return Fail(Code::kInvalidArgument, "the range ends before it begins");
  }
  ASSIGN_OR_RETURN(const auto session,
                   control::Session::Open(outline, control::Session::Purpose::kRead));
  ASSIGN_OR_RETURN(auto lanes, ListLanes(*session));
  RETURN_IF_ERROR(ChooseLanes(outline, selection, lanes));
  std::vector<LaneRange> ranges;
  for (const wire::Lane& lane : lanes) {
    LaneRange& range = ranges.emplace_back(LaneRange{
        lane, control::FromWire(lane.origin()),
        std::max(selection.from - 1, stage == Stage::kPending ? lane.acked() : lane.truncated()),
        std::min(selection.to, stage == Stage::kAcked ? lane.acked() : lane.durable())});
    if (since_us) {
      ASSIGN_OR_RETURN(range.after, Seek(*session, range, *since_us));
    }
    if (until_us) {
      // Times are printed to the millisecond, and one that is copied from there includes itself.
      ASSIGN_OR_RETURN(range.through, Seek(*session, range, *until_us + 1000));
    }
  }
  return ranges;
}

std::string Describe(const std::vector<LaneRange>& ranges) {
  std::string text;
  for (const LaneRange& range : ranges) {
    text += fmt::format("{}: sequence {} to {}\n", range.Name(), range.after + 1, range.through);
  }
  return text;
}

Result<std::optional<storage::SealedBlock>> BlockReader::Next() {
  if (page_.empty() && after_ < range_.through) {
    wire::Command command;
    command.mutable_read()->set_lane(range_.lane.id());
    command.mutable_read()->set_after(after_);
    command.mutable_read()->set_through(range_.through);
    command.mutable_read()->set_max_bytes(page_bytes_);
    page_bytes_ = std::min(4 * page_bytes_, kLargestPageBytes);
    const auto keep = [this](const wire::Reply& reply) {
      page_.push_back(reply.block());
      return Ok();
    };
    RETURN_IF_ERROR(session_ != nullptr ? session_->Execute(command, keep)
                                        : control::RunCommand(wal_, command, keep));
    after_ = page_.empty() ? range_.through : page_.back().last();
  }
  if (page_.empty()) return std::nullopt;
  std::optional block(control::FromWire(page_.front()));
  dead_letters_.assign(page_.front().dead_letters().begin(), page_.front().dead_letters().end());
  page_.pop_front();
  return block;
}

std::uint64_t DigestOf(const storage::Origin& origin, storage::Event event) {
  event.received_at_us = 0;
  return DigestWithTimeOf(origin, event);
}

std::uint64_t DigestWithTimeOf(const storage::Origin& origin, const storage::Event& event) {
  return Digest(fmt::format("{}\n{}\n{}\n{}\n{}", Join(origin.scope, "\n"), origin.partition,
                            event.sequence, event.received_at_us, event.bytes));
}

void WarnOfDamage(const LaneRange& range, const storage::Extent& extent, const Status& cause) {
  Warn(fmt::format("DAMAGED: {} sequence {} to {}: {}", range.Name(), extent.after + 1, extent.last,
                   Message(cause)));
}

}  // namespace forebay::cli
