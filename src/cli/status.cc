#include <unistd.h>

#include <thread>

#include "admin/monitor.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/session.h"

namespace forebay::cli {
namespace {

constexpr std::size_t kMostTroublesShown = 8;

// Prints the status in a form that suits a narrow terminal and a slow link.
class Text {
 public:
  explicit Text(const Json& report) : now_us_(*ParseInstant(report.value("at", ""))) {
    const bool running = report["running"];
    Line("{}", running ? "Forebay has run for " + Age(report["started_at"]) + "."
                       : "Forebay is not running.");
    for (const Json& source : report["sources"]) AddSource(source, running);
    const Json& log = report["log"];
    Line("");
    AddHop(
        "log", log,
        fmt::format(
            "{} of {}{}", FormatBytes(log["size_bytes"]), FormatBytes(log["max_size_bytes"]),
            running ? ", " + FormatBytes(log["volume_spare_bytes"]) + " spare on its volume" : ""));
    AddHop("lakebase", report["lakebase"], "");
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

  void AddHop(const std::string& name, const Json& hop, const std::string& figures) {
    const std::string state = hop["state"];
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

  void AddTroubles(const Json& report) {
    std::vector<Json> troubles = report["troubles"];
    std::ranges::stable_partition(troubles, [](const Json& t) { return t["state"] == "blocked"; });
    for (std::size_t i = 0; i < std::min(troubles.size(), kMostTroublesShown); ++i) {
      const Json& trouble = troubles[i];
      Line("");
      Line("{}: {} for {}", trouble.value("part", ""), trouble.value("state", ""),
           Age(trouble["since"]));
      Line("  why: {}", trouble.value("last_error", ""));
      Line("  do:  {}", trouble.value("advice", ""));
    }
    if (troubles.size() > kMostTroublesShown) {
      Line("And {} more, which --json lists.", troubles.size() - kMostTroublesShown);
    }
    Line("");
    for (const std::string reason : report["attention"]) {
      const auto shown = [&](const Json& t) {
        return reason.starts_with(t.value("part", "") + ": ");
      };
      if (std::ranges::none_of(troubles, shown)) Line("Note: {}.", reason);
    }
    Line("{}",
         report["needs_attention"] == true ? "This needs a person." : "Nothing needs a person.");
  }

  const std::int64_t now_us_;
  std::string text_;
};

}  // namespace

Result<Json> FetchReport(const Common& common, const config::Outline& outline) {
  const auto report_stopped = [&](const relay::Context& context) {
    admin::Monitor monitor(
        context,
        {.sources = outline.sources, .running = false, .sources_known = common.wal_folder.empty()});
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
