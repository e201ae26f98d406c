#include <unistd.h>

#include <thread>

#include "admin/monitor.h"
#include "app/registry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/session.h"

namespace forebay::cli {
namespace {

// Prints the status in a form that suits a narrow terminal and a slow link.
class Text {
 public:
  explicit Text(const Json& report) : now_us_(*ParseInstant(report["at"].get<std::string>())) {
    const bool running = report["running"];
    const Json& name = report["gateway_name"];
    Line("{}{}.",
         running ? "Forebay has run for " + Age(report["started_at"]) : "Forebay is not running",
         name.is_null() ? "" : " on " + name.get<std::string>());
    if (const Json push = report.value("push", Json());
        !push.is_null() && !push["version"].is_null()) {
      Line("Its sources are those of push {} for {}{}.", push["version"].dump(),
           push.value("for", ""), push["on_trial"] == true ? ", which is on trial" : "");
    }
    for (const Json& source : report["sources"]) AddSource(source);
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

  static std::string StateOf(const Json& hop) {
    if (hop["kind"] == "pause") return "paused";
    return hop["state"] == "blocked" ? "BLOCKED" : hop["state"];
  }
  static std::string Rate(const Json& hop, double number, const char* way) {
    if (hop["state"] == "stopped") return "";
    return fmt::format("{:.{}f}/s {}", number, number < 10 ? 1 : 0, way);
  }

  void AddHop(const std::string& name, const Json& hop, const std::string& figures) {
    const std::string state = StateOf(hop);
    Line("{:10} {}{}{}{}", name, state, hop["since"].is_null() ? "" : " for " + Age(hop["since"]),
         figures.empty() ? "" : "; ", figures);
    if (state != "ok" || hop["last_error"].is_null()) return;
    Line("{:10} last error, {} ago: {}", "", Age(hop["last_error_at"]),
         hop.value("last_error", ""));
  }

  void AddSource(const Json& source) {
    Line("");
    Line("{} ({}){}{}", source.value("name", ""), source.value("type", ""),
         source["table"].is_null() ? "" : " -> " + source.value("table", ""),
         source["stranded"] == true ? ", stranded: the config has no such source" : "");
    const Json& lag = source["lag_events"];
    AddHop("  intake", source["intake"],
           Rate(source["intake"], source["received_per_second"], "in") +
               (lag.is_null() ? ""
                              : fmt::format(", {} behind the hub in {}", lag.dump(),
                                            Counted(std::ssize(source["reading"]), "partition"))));
    AddCountsByLabel(source);
    if (!source["clients"].is_null()) AddClients(source["clients"]);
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
    if (const Json& since = source["kept_since"]; !since.is_null())
      Line("{:10} back to {}, {} ago", "  kept", since.get<std::string>(), Age(since));
    AddTables(source);
    AddCounts(source);
    if (source["dead_letters"] > 0) {
      Line("{:10} {}{}", "  bad", Counted(source["dead_letters"], "dead letter"),
           source["most_events_are_bad"] == true ? "; MOST EVENTS ARE BAD" : "");
    }
    if (source["carried_events"] > 0) {
      Line("{:10} {}, by export", "  carried", Counted(source["carried_events"], "event"));
    }
    if (source["loss_records"] > 0) {
      Line("{:10} {} in {}; see `forebay wal ls`", "  lost",
           admin::DescribeLost(source["lost_events"], source["losses_of_unknown_size"]),
           Counted(source["loss_records"], "record"));
    }
  }

  void AddClients(const Json& clients) {
    constexpr std::ptrdiff_t kMostLines = 10;
    const auto who = [](const Json& client) {
      std::string text = client["id"].is_null() ? "a client" : client.value("id", "");
      if (!client["user"].is_null()) text += " as " + client.value("user", "");
      return client["address"].is_null() ? text : text + " from " + client.value("address", "");
    };
    const auto list = [&](const Json& all, const auto& rest_of_line) {
      for (std::ptrdiff_t i = 0; i < std::min(std::ssize(all), kMostLines); ++i)
        Line("{:10} {}{}", "", who(all[i]), rest_of_line(all[i]));
      if (std::ssize(all) > kMostLines)
        Line("{:10} and {} more; --json lists them", "", std::ssize(all) - kMostLines);
    };
    Line("{:10} {} connected", "  clients", clients["connected"].size());
    list(clients["connected"], [&](const Json& client) {
      return fmt::format(", {}, for {}", client.value("protocol", ""), Age(client["since"]));
    });
    list(clients["refused"], [&](const Json& client) {
      return fmt::format(" was refused {}, last {} ago: {}", Counted(client["times"], "time"),
                         Age(client["last_at"]), client.value("why", ""));
    });
  }

  // The source's heading names its own table, so the line "zerobus" is of that table alone.
  void AddTables(const Json& source) {
    const auto rate = [](const Json& table) {
      return Rate(table["zerobus"], table["delivered_per_second"], "out");
    };
    const auto figures = [&](const Json& table) {
      return fmt::format("{} pending{}{}", Counted(table["pending_events"], "event"),
                         rate(table).empty() ? "" : ", ", rate(table));
    };
    const Json& own = source["own_table"];
    if (own.is_null()) return AddHop("  zerobus", source["zerobus"], rate(source));
    AddHop("  zerobus", own["zerobus"], figures(own));
    for (const Json& route : source["routes"]) {
      Line("{:10} {} -> {}: {}; {}", "  route", route.value("name", ""), route.value("table", ""),
           StateOf(route["zerobus"]), figures(route));
    }
  }

  void AddCountsByLabel(const Json& source) {
    for (const relay::Counter& counter : app::CountersOfKinds()) {
      if (counter.label == nullptr) continue;
      const Json by_value = source.value(counter.name, Json::object());
      std::vector<std::string> counts;
      for (const auto& [value, count] : by_value.items())
        counts.push_back(fmt::format("{} with {}", Counted(count, counter.noun), value));
      if (!counts.empty()) Line("  {:8} {}", counter.heading, Join(counts, ", "));
    }
  }

  void AddCounts(const Json& source) {
    const auto add = [&](const char* member, const char* heading, const char* noun) {
      if (const auto count = source.value(member, std::int64_t{0}); count > 0)
        Line("  {:8} {}", heading, Counted(count, noun));
    };
    add("filtered_records", "filtered", "record");
    add("left_out_records", "left out", "record");
    add("unreduced_records", "in full", "record");
    add("empty_events", "no row", "empty event");
    add("bad_values", "nulled", "bad value");
    for (const relay::Counter& counter : app::CountersOfKinds()) {
      if (counter.label == nullptr) add(counter.name, counter.heading, counter.noun);
    }
  }

  void AddLinks(const Json& report) {
    const auto figures = [](const Json& link) {
      const Json& month = link["bytes_a_month"];
      return fmt::format(
          "{} sent, {} received{}", FormatBytes(link["sent_bytes"]),
          FormatBytes(link["received_bytes"]),
          month.is_null() ? "" : "; " + FormatBytes(month) + " a month at this rate");
    };
    const auto list = [&](bool local, const char* label) {
      for (const Json& link : report["links"]) {
        if (link["local"] != local) continue;
        Line("{:10} {}: {}", std::exchange(label, ""),
             Trim(link.value("hop", "") + " " + link.value("name", "")), figures(link));
      }
    };
    if (!report["uplink"].is_null()) Line("{:10} {}", "uplink", figures(report["uplink"]));
    list(/*local=*/false, "");
    list(/*local=*/true, "local");
    for (const Json& budget : report["data_budgets"]) {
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
    for (const Json& group : report["trouble_groups"]) {
      Line("");
      Line("{}: {} for {}", group.value("title", ""), group.value("state", ""),
           Age(group["since"]));
      Line("  why: {}{}",
           group["parts"].size() > 1 ? "as on " + group.value("part", "") + ": " : "",
           group.value("last_error", ""));
      Line("  do:  {}", group.value("advice", ""));
    }
    Line("");
    for (const std::string reason : report["attention"]) {
      const auto shown = [&](const Json& t) {
        return reason == t.value("part", "") + ": " + t.value("last_error", "");
      };
      if (std::ranges::none_of(troubles, shown)) Line("Note: {}.", reason);
    }
    for (const std::string warning : report["warnings"]) Line("Warning: {}.", warning);
    if (report["needs_attention"] == true) return Line("This needs a person.");
    Line("{}", report["verdict"] == "warning" ? "Not all is well, but nothing needs a person yet."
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
                                     .gateway_name = outline.gateway_name,
                                     .counters_of_kinds = app::CountersOfKinds()});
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
  const Result<config::Outline> loaded = LoadOutline(common);
  if (!loaded.ok()) {
    return Fail(
        loaded.status().code(),
        "{}\nA relay may be running on an earlier config. `forebay status --wal DIR` shows it.",
        Message(loaded.status()));
  }
  const config::Outline& outline = *loaded;
  const bool redraw = watch && !common.json && ::isatty(STDOUT_FILENO) == 1;
  for (;; std::this_thread::sleep_for(2s)) {
    const Result<Json> report = FetchReport(common, outline);
    if (!report.ok()) {
      if (!watch) return report.status();
      Warn(Message(report.status()));
      continue;
    }
    // The program is replaced before the relay restarts, and reports differ between releases.
    if (!common.json && report->value("version", "") != FOREBAY_VERSION) {
      return Fail(Code::kFailedPrecondition,
                  "the running relay is not of this command's release, {}; restart the relay, or "
                  "add --json",
                  FOREBAY_VERSION);
    }
    const Status printed = Print(
        common.json ? JsonLine(*report) : (redraw ? "\033[H\033[2J" : "") + Text(*report).text());
    if (watch && printed.ok()) continue;
    // The exit status must tell of trouble even if nobody reads this.
    return (*report)["needs_attention"] == true ? Status(Code::kFailedPrecondition, "") : printed;
  }
}

}  // namespace forebay::cli
