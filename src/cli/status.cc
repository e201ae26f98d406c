#include <unistd.h>

#include <thread>

#include "admin/monitor.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/session.h"

namespace forebay::cli {
namespace {

// Prints the status in a form that suits a narrow terminal and a slow link.
class Text {
 public:
  explicit Text(const Json& report) : now_us_(*ParseInstant(report.value("at", ""))) {
    const bool running = report["running"];
    const Json name = report.value("gateway_name", Json());
    Line("{}{}.",
         running ? "Forebay has run for " + Age(report["started_at"]) : "Forebay is not running",
         name.is_null() ? "" : " on " + name.get<std::string>());
    for (const Json& source : report["sources"]) AddSource(source, running);
    const Json& log = report["log"];
    Line("");
    AddHop(
        "log", log,
        fmt::format(
            "{} of {}{}", FormatBytes(log["size_bytes"]), FormatBytes(log["max_size_bytes"]),
            running ? ", " + FormatBytes(log["volume_spare_bytes"]) + " spare on its volume" : ""));
    AddHop("lakebase", report["lakebase"], "");
    AddLinks(report);
    AddTroubles(report);
  }

  const std::string& text() const { return text_; }

 private:
  template <typename... Args>
  void Line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += Printable(fmt::format(format, std::forward<Args>(args)...)) + "\n";
  }

  std::string Age(const Json& time) const {
    return FormatSpan(now_us_ - ParseInstant(time.get<std::string>()).value_or(now_us_));
  }
  static std::string Span(const Json& seconds) {
    return FormatSpan(static_cast<std::int64_t>(std::min(seconds.get<double>(), 1e9) * 1e6));
  }

  void AddHop(const std::string& name, Json hop, const std::string& figures) {
    const std::string state = hop["kind"] == "pause" ? "paused" : hop["state"];
    Line("{:10} {}{}{}{}", name, state == "blocked" ? "BLOCKED" : state,
         hop["since"].is_null() ? "" : " for " + Age(hop["since"]), figures.empty() ? "" : "; ",
         figures);
    if (state != "ok" || hop["last_error"].is_null()) return;
    Line("{:10} last error, {} ago: {}", "", Age(hop["last_error_at"]),
         hop.value("last_error", ""));
  }

  void AddSource(const Json& source, bool running) {
    const auto rate = [&](const char* member, const char* way) {
      const double number = source[member];
      return running ? fmt::format("{:.{}f}/s {}", number, number < 10 ? 1 : 0, way) : "";
    };
    Line("");
    Line("{} ({}){}{}", source.value("name", ""), source.value("type", ""),
         source["table"].is_null() ? "" : " -> " + source.value("table", ""),
         source["stranded"] == true ? ", stranded: the config has no such source" : "");
    const Json& lag = source["lag_events"];
    AddHop("  intake", source["intake"],
           rate("received_per_second", "in") +
               (lag.is_null() ? ""
                              : fmt::format(", {} behind the hub in {}", lag.dump(),
                                            Counted(std::ssize(source["reading"]), "partition"))));
    std::vector<std::string> refused;
    const Json by_status = source.value("refused_requests", Json::object());
    for (const auto& [status, count] : by_status.items())
      refused.push_back(fmt::format("{} with {}", Counted(count, "request"), status));
    if (!refused.empty()) Line("{:10} {}", "  refused", Join(refused, ", "));
    std::string backlog = "none";
    if (source["pending_events"] > 0) {
      backlog =
          fmt::format("{}, {}, oldest {}", Counted(source["pending_events"], "event"),
                      FormatBytes(source["pending_bytes"]), Age(source["oldest_received_at"]));
      const Json& full = source["seconds_until_full"];
      const Json& drained = source["seconds_to_drain"];
      if (!full.is_null()) backlog += "; full in " + Span(full);
      if (!drained.is_null()) backlog += "; drained in " + Span(drained);
    }
    Line("{:10} {}", "  backlog", backlog);
    AddHop("  zerobus", source["zerobus"], rate("delivered_per_second", "out"));
    AddTables(source);
    if (source["dead_letters"] > 0) {
      Line("{:10} {}", "  bad", Counted(source["dead_letters"], "dead letter"));
    }
    if (source["carried_events"] > 0) {
      Line("{:10} {}, by export", "  carried", Counted(source["carried_events"], "event"));
    }
    if (source["loss_records"] > 0) {
      Line("{:10} {} in {}; see `forebay wal ls`", "  lost",
           Counted(source["lost_events"], "event"), Counted(source["loss_records"], "record"));
    }
  }

  void AddTables(const Json& source) {
    const auto add = [this](const std::string& name, const Json& table) {
      const std::string state = table["zerobus"]["state"];
      Line("{:10} {} -> {}: {}; {} pending", "  route", name, table.value("table", ""),
           state == "blocked" ? "BLOCKED" : state, Counted(table["pending_events"], "event"));
    };
    // A relay of release 0.1.0 reports none of these.
    for (const Json& route : source.value("routes", Json::array())) add(route["name"], route);
    if (const Json own = source.value("own_table", Json()); !own.is_null()) add("(the rest)", own);
    for (const auto& [member, label, noun] :
         {std::tuple("filtered_records", "  filtered", "record"),
          {"bad_values", "  nulled", "bad value"},
          {"unresolved_aliases", "  unnamed", "Sparkplug metric"},
          {"sequence_gaps", "  skipped", "Sparkplug seq gap"}}) {
      if (const std::int64_t count = source.value(member, std::int64_t{0}); count > 0)
        Line("{:10} {}", label, Counted(count, noun));
    }
  }

  void AddLinks(const Json& report) {
    const char* label = "link";
    for (const Json& link : report.value("links", Json::array())) {
      const Json& month = link["bytes_a_month"];
      Line("{:10} {}: {} sent, {} received{}", std::exchange(label, ""),
           Trim(link.value("hop", "") + " " + link.value("name", "")),
           FormatBytes(link["sent_bytes"]), FormatBytes(link["received_bytes"]),
           month.is_null() ? "" : "; " + FormatBytes(month) + " a month at this rate");
    }
    for (const Json& budget : report.value("data_budgets", Json::array())) {
      const Json& left = budget["seconds_until_spent"];
      const bool spent = budget["spent_bytes"] >= budget["bytes"];
      Line("{:10} {}: {} of {} spent{}; renews at {}", "budget", budget.value("target", ""),
           FormatBytes(budget["spent_bytes"]), FormatBytes(budget["bytes"]),
           left.is_null() || spent ? "" : "; runs out in " + Span(left),
           budget.value("renews_at", ""));
    }
  }

  void AddTroubles(const Json& report) {
    const Json& troubles = report["troubles"];
    // A relay of release 0.1.0 reports no groups.
    for (const Json& group : report.value("trouble_groups", troubles)) {
      const std::size_t parts = group.value("parts", Json::array()).size();
      Line("");
      Line("{}{}: {} for {}", group.value("part", ""),
           parts > 1 ? fmt::format(", and {} more like it", parts - 1) : "",
           group.value("state", ""), Age(group["since"]));
      Line("  why: {}", group.value("last_error", ""));
      Line("  do:  {}", group.value("advice", ""));
    }
    Line("");
    for (const std::string reason : report["attention"]) {
      const auto shown = [&](const Json& t) {
        return reason.starts_with(t.value("part", "") + ": ");
      };
      if (std::ranges::none_of(troubles, shown)) Line("Note: {}.", reason);
    }
    for (const std::string warning : report.value("warnings", Json::array()))
      Line("Warning: {}.", warning);
    if (report["needs_attention"] == true) return Line("This needs a person.");
    Line("{}", report.value("verdict", "") == "warning"
                   ? "Not all is well, but nothing needs a person yet."
                   : "Nothing needs a person.");
  }

  const std::int64_t now_us_;
  std::string text_;
};

}  // namespace

Result<Json> FetchReport(const Common& common, const config::Outline& outline) {
  const auto report_stopped = [&](const relay::Context& context) {
    admin::Monitor monitor(context, {.sources = outline.sources,
                                     .running = false,
                                     .sources_known = common.wal_folder.empty(),
                                     .gateway_name = outline.gateway_name});
    return admin::ToJson(monitor.Current());
  };
  const auto session =
      control::Session::Open(outline, control::Session::Purpose::kRead, report_stopped);
  if (session.status().code() == Code::kNotFound) {
    return Json::parse(admin::ToJson(
        admin::Report{.at_us = SystemClock().WallMicros(),
                      .log = {"stopped"},
                      .lakebase = {"stopped"},
                      .max_size_bytes = outline.wal.max_size,
                      .attention = {"the relay has not run: " + Message(session.status())}}));
  }
  RETURN_IF_ERROR(session.status());
  wire::Command command;
  command.mutable_report();
  Json report;
  RETURN_IF_ERROR((*session)->Execute(command, [&](const wire::Reply& reply) {
    report = Json::parse(reply.report_json());
    return Ok();
  }));
  return report;
}

Status ShowStatus(const Common& common, bool watch) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  const bool redraw = watch && !common.json && ::isatty(STDOUT_FILENO) == 1;
  for (;; std::this_thread::sleep_for(2s)) {
    const Result<Json> report = FetchReport(common, outline);
    if (!report.ok()) {
      if (!watch) return report.status();
      Warn(Message(report.status()));
      continue;
    }
    const Status printed = Print(
        common.json ? JsonLine(*report) : (redraw ? "\033[H\033[2J" : "") + Text(*report).text());
    if (watch && printed.ok()) continue;
    // The exit status must tell of trouble even if nobody reads this.
    return (*report)["needs_attention"] == true ? Status(Code::kFailedPrecondition, "") : printed;
  }
}

}  // namespace forebay::cli
