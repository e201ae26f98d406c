#include <algorithm>

#include "admin/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/selection.h"

namespace forebay::cli {
namespace {

// A cursor also passes events that are lost or carried away, and those were never acknowledged.
// Nothing if their number is unknown.
using Undelivered = std::optional<std::int64_t>;

Undelivered NotDelivered(const wire::Lane& lane, const std::vector<wire::Loss>& losses) {
  std::int64_t events = 0;
  for (const wire::Loss& loss : losses) {
    if (loss.lane() != lane.id() || loss.first() > lane.acked() || loss.last() <= lane.start())
      continue;
    if (loss.size_unknown()) return std::nullopt;
    events += std::min(loss.events(), lane.acked() - loss.first() + 1);
  }
  return events;
}

Json ToJson(const wire::Lane& lane, const Json& stranded, Undelivered not_delivered) {
  const storage::Lane stored = control::FromWire(lane);
  const bool pending = lane.has_oldest_received_at_us();
  Json cursors = Json::array();
  for (const wire::Cursor& cursor : lane.cursors()) {
    cursors.push_back({{"route", cursor.route().empty() ? Json() : Json(cursor.route())},
                       {"acked", cursor.acked()},
                       {"pending_events", cursor.pending_events()}});
  }
  return {
      {"type", "lane"},
      {"source", lane.origin().source()},
      {"partition", lane.origin().partition()},
      {"lane", lane.id()},
      {"durable", lane.durable()},
      {"acked", lane.acked()},
      {"checkpointed", lane.checkpointed()},
      {"passed_undelivered", not_delivered ? Json(*not_delivered) : Json()},
      {"truncated", lane.truncated()},
      {"pending_events", lane.pending_events()},
      {"pending_bytes", lane.pending_bytes()},
      {"oldest_received_at", pending ? Json(FormatMicros(lane.oldest_received_at_us())) : Json()},
      {"appended_bytes", lane.appended_bytes()},
      {"purpose", admin::NameOf(stored.purpose)},
      {"state", admin::NameOf(stored.state)},
      {"fetch_through", lane.has_fetch_through() ? Json(lane.fetch_through()) : Json()},
      {"stranded", stranded},
      {"cursors", cursors}};
}

std::vector<std::string> ToRow(const wire::Lane& lane, bool stranded, Undelivered not_delivered) {
  const storage::Lane stored = control::FromWire(lane);
  std::string note(stored.is_intake() ? "" : admin::NameOf(stored.purpose));
  if (stored.purpose == storage::Purpose::kRetry) note = "retried dead letters";
  if (lane.replay_in_full()) note += " in full";
  if (!lane.replay_table().empty()) note += " to " + lane.replay_table();
  if (lane.has_fetch_through())
    note = fmt::format("damaged; fetched again to {}", lane.fetch_through());
  if (stored.state == storage::LaneState::kHandedOver) note = "another relay reads this partition";
  if (stored.state == storage::LaneState::kSuperseded)
    note = "closed: a later lane reads this partition";
  if (stranded) note = "stranded: its source is not in the config";
  const std::string count = not_delivered ? std::to_string(*not_delivered) : "an unknown number";
  return {lane.origin().source(),
          lane.origin().partition(),
          std::to_string(lane.durable()),
          std::to_string(lane.acked()) +
              (not_delivered == 0 ? "" : fmt::format(" ({} not delivered)", count)),
          std::to_string(lane.checkpointed()),
          std::to_string(lane.truncated()),
          std::to_string(lane.pending_events()),
          FormatBytes(lane.pending_bytes()),
          lane.has_oldest_received_at_us()
              ? FormatSpan(SystemClock().WallMicros() - lane.oldest_received_at_us())
              : "-",
          note};
}

}  // namespace

void SortLanes(std::vector<wire::Lane>& lanes) {
  std::ranges::sort(lanes, {}, [](const wire::Lane& lane) {
    const wire::Origin& origin = lane.origin();
    // Partition 10 comes after 9.
    return std::tuple(origin.source(), origin.partition().size(), origin.partition(), lane.id());
  });
}

bool Stranded(const config::Outline& outline, const wire::Lane& lane) {
  return lane.pending_events() > 0 &&
         std::ranges::count(outline.sources, lane.origin().source(), &config::Source::name) == 0;
}

Status ListLog(const Common& common, const Selection& selection) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  wire::Command command;
  command.mutable_list_log();
  std::vector<wire::Lane> lanes;
  std::vector<wire::Loss> losses;
  RETURN_IF_ERROR(control::RunCommand(outline.wal, command, [&](const wire::Reply& r) {
    if (r.has_lane()) lanes.push_back(r.lane());
    if (r.has_loss() && Chooses(selection, r.loss().source(), r.loss().partition())) {
      losses.push_back(r.loss());
    }
    return Ok();
  }));
  // A loss record outlives its lane.
  if (const Status chosen = ChooseLanes(outline, selection, lanes); losses.empty()) {
    RETURN_IF_ERROR(chosen);
  }
  SortLanes(lanes);

  std::vector<std::vector<std::string>> rows = {{"SOURCE", "PARTITION", "DURABLE", "ACKED",
                                                 "CHECKPOINTED", "TRUNCATED", "PENDING", "SIZE",
                                                 "OLDEST"}};
  for (const wire::Lane& lane : lanes) {
    const bool known = common.wal_folder.empty();
    const bool stranded = known && Stranded(outline, lane);
    const Undelivered not_delivered = NotDelivered(lane, losses);
    if (common.json)
      RETURN_IF_ERROR(PrintJson(ToJson(lane, known ? Json(stranded) : Json(), not_delivered)));
    rows.push_back(ToRow(lane, stranded, not_delivered));
    for (const wire::Cursor& cursor : lane.cursors()) {
      rows.push_back({cursor.route().empty() ? "  own table" : "  route " + cursor.route(), "", "",
                      std::to_string(cursor.acked()), "", "",
                      std::to_string(cursor.pending_events())});
    }
  }
  if (!common.json) RETURN_IF_ERROR(PrintTable(rows));
  for (const wire::Loss& loss : losses) RETURN_IF_ERROR(PrintRange(common, "loss", loss));
  return Ok();
}

Status PrintRange(const Common& common, const std::string& type, const wire::Loss& range) {
  Json line = {
      {"type", type},           {"source", range.source()}, {"partition", range.partition()},
      {"first", range.first()}, {"last", range.last()},     {"cause", range.cause()}};
  if (type == "loss")
    line.update({{"at", FormatMicros(range.at_us())},
                 {"events", range.size_unknown() ? Json() : Json(range.events())},
                 {"size_unknown", range.size_unknown()}});
  if (common.json) return PrintJson(line);
  const std::string place = range.size_unknown() && range.first() == range.last()
                                ? fmt::format("at sequence {}", range.first())
                                : fmt::format("sequence {} to {}", range.first(), range.last());
  return PrintTable({{fmt::format(
      "{}: source {} partition {} {}: {}",
      type == "loss" ? fmt::format("{} at {}", range.carried_away() ? "CARRIED" : "LOST",
                                   FormatMicros(range.at_us()))
                     : "DAMAGED",
      range.source(), range.partition(), place, range.cause())}});
}

}  // namespace forebay::cli
