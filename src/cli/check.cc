#include <unistd.h>

#include "app/registry.h"
#include "base/server_time.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "control/session.h"
#include "relay/ledger/lanes.h"

namespace forebay::cli {
namespace {

using sources::Finding;
using sources::Findings;

// Prints findings as they come. The exit status must tell of a failure even if nobody reads the
// output, so a failed write is ignored.
class Printer {
 public:
  explicit Printer(bool json) : json_(json) {}

  void Add(const Finding& finding) {
    ++counts_.at(static_cast<std::size_t>(finding.result));
    if (json_) {
      return PrintJson({{"subject", finding.subject},
                        {"check", finding.check},
                        {"result", finding.result_name()},
                        {"detail", finding.detail + finding.content},
                        {"fix", finding.fix.empty() ? Json() : Json(finding.fix)}})
          .IgnoreError();
    }
    std::string text;
    if (finding.subject != subject_) text = (subject_.empty() ? "" : "\n") + finding.subject + "\n";
    subject_ = finding.subject;
    text +=
        fmt::format("  {:5} {:11} {}\n",
                    finding.result == Finding::Result::kFailure ? "FAIL" : finding.result_name(),
                    finding.check, Printable(finding.detail + finding.content));
    const char* label = "fix:";
    for (const std::string_view line : Split(Trim(finding.fix), '\n')) {
      if (!line.empty())
        text += fmt::format("{:8}{:11} {}\n", "", std::exchange(label, ""), Printable(line));
    }
    Print(text).IgnoreError();
  }

  // Prints the totals, and fails if any check did.
  Status Finish() const {
    const auto [passed, warnings, failures] = counts_;
    if (!json_)
      Print(fmt::format("\n{}, {}.\n", Counted(failures, "failure"), Counted(warnings, "warning")))
          .IgnoreError();
    return failures == 0 ? Ok() : Status(Code::kFailedPrecondition, "");
  }

 private:
  const bool json_;
  std::string subject_;
  std::array<int, 3> counts_{};  // by result
};

void CheckDisk(const config::Wal& wal, Findings& findings) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  fs::path existing = wal.path;
  while (!fs::exists(existing, unknown) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  if (!fs::is_directory(existing, unknown) || ::access(existing.c_str(), W_OK | X_OK) != 0) {
    return findings.Fail("folder", "this user cannot write in " + existing.string(),
                         "Run this as the relay's user, or give that user the folder.");
  }
  findings.Pass("folder", wal.path.string());
  std::int64_t used = 0;
  for (const auto& file : fs::directory_iterator(wal.path, unknown)) {
    const auto size = static_cast<std::int64_t>(file.file_size(unknown));
    if (!unknown) used += size;
  }
  const auto free = static_cast<std::int64_t>(fs::space(existing, unknown).available);
  const std::string room =
      fmt::format("the log takes {} of {}, and its volume has {} free", FormatBytes(used),
                  FormatBytes(wal.max_size), FormatBytes(free));
  if (free < std::min<std::int64_t>(wal.max_size / 4, 64 << 20)) {
    findings.Fail("disk", room, "Free space on that volume. Intake resumes by itself.");
  } else if (free + used < wal.max_size) {
    findings.Warn("disk", room, "The volume would fill first. Free space, or lower max_size.");
  } else {
    findings.Pass("disk", room);
  }
}

// Checks the log, and the state of the relay if one is running.
// Returns true if a relay is running.
bool CheckLog(const config::Wal& wal, Findings& findings) {
  const Result<Json> report = FetchReport({}, {.wal = wal});
  if (!report.ok()) {
    findings.Fail("log", Message(report.status()), "See `forebay wal verify`.");
    return false;
  }
  using Kind = Part::Kind;
  for (const Json& trouble : (*report)["troubles"]) {
    const auto is = [&](Kind kind) { return trouble.value("kind", "") == NameOf(kind); };
    const std::string problem = trouble.value("part", "") + ": " + trouble.value("last_error", "");
    // The usual advice for these is to run this very command.
    const char* see_below =
        "If nothing below fails, reload the relay, or see `forebay wal cat --pending --row`.";
    if (is(Kind::kStream) && trouble["state"] == NameOf(State::kBlocked))
      findings.Warn("relay", problem, see_below);
    if (is(Kind::kLaneDelivery)) findings.Fail("relay", problem, see_below);
    if (is(Kind::kPause) || is(Kind::kDataBudget))
      findings.Warn("relay", problem, trouble["advice"]);
    if (is(Kind::kLogWrites) || is(Kind::kLogUpkeep) || is(Kind::kRoom) || is(Kind::kEviction))
      findings.Fail("log", problem, trouble["advice"]);
  }
  for (const Json& source : (*report)["sources"]) {
    if (source["dead_letters"] == 0) continue;
    findings.Warn(
        "log",
        fmt::format("source {} has {}", source.value("name", ""),
                    Counted(source["dead_letters"], "dead letter")),
        "`forebay deadletter ls` gives the reasons. Fix the cause and `retry`, or `drop`.");
  }
  return (*report)["running"];
}

// A backlog whose source has left the config is kept, but nothing delivers it.
void CheckStranded(const config::Config& config, const std::vector<LaneRange>& lanes,
                   Findings& findings) {
  std::map<std::string, std::int64_t> stranded;
  std::map<std::string, std::string> adopted_by;
  for (const LaneRange& range : lanes) {
    const std::string& name = range.origin.source;
    if (std::ranges::count(config.sources, name, &config::Source::name) > 0) continue;
    const auto successor = std::ranges::find_if(config.sources, [&](const config::Source& source) {
      return source.replayable && relay::SameScope(sources::OriginOf(source), range.origin);
    });
    if (successor != config.sources.end()) {
      adopted_by[name] = successor->name;
    } else if (range.lane.pending_events() > 0) {
      stranded[name] += range.lane.pending_events();
    }
  }
  for (const auto& [name, successor] : adopted_by) {
    findings.Pass(
        "backlog",
        fmt::format("source {} takes over the backlog and position of {} when the relay starts",
                    successor, name));
  }
  for (const auto& [name, events] : stranded) {
    findings.Fail(
        "backlog",
        fmt::format("{} of the source {} cannot be delivered, since the config has no such source",
                    Counted(events, "event"), name),
        fmt::format("forebay wal reassign {} --to SOURCE\nOr put the name back, or give the events "
                    "up with `forebay wal drop --stranded`.",
                    name));
  }
}

// Returns a problem and its fix for each table with no identity, and for each key of `columns` that
// looks like a path into the body.
std::vector<std::pair<std::string, std::string>> DoubtsAboutColumns(const config::Source& source) {
  std::vector<std::pair<std::string, std::string>> found;
  for (const config::Source* to : DestinationsOf(source)) {
    if (!to->rows.HasIdentity(source.kind->raw_columns)) {
      found.emplace_back(
          fmt::format("the rows of {} have no identity, so those that a crash repeats cannot be "
                      "removed from {}",
                      to->full_name(), to->table),
          "Add columns = { identity = true, record_index = true }, and run `forebay sql --apply`.");
    }
    for (const config::EnvelopeColumn& column : to->rows.envelope) {
      if (!column.named_loosely || column.key.find('.') == std::string::npos) continue;
      found.emplace_back(
          fmt::format(R"(columns."{}" of {} names a property of the event, not a part of its body)",
                      column.key, to->full_name()),
          fmt::format(
              R"(For the body, write fields = {{ {} = "$.{}" }}. For the property, write "property.{}".)",
              column.column.name, column.key, column.key));
    }
  }
  return found;
}

// As in "one row for each device and 1m00s".
std::string DescribeReducing(const config::Reducing& reducing) {
  const std::string series = reducing.key.empty() ? "all rows" : "each " + Join(reducing.key, ", ");
  if (reducing.window) {
    return fmt::format("one row of {} every {}, for {}", Join(reducing.values, ", "),
                       FormatSpan(Micros(reducing.window->every)), series);
  }
  return fmt::format("a row when {} changes, and at least every {}, for {}",
                     Join(reducing.values, " or "),
                     FormatSpan(Micros(reducing.on_change->at_least_every)), series);
}

void CheckReducing(const config::Wal& wal, const config::Source& source, Findings& findings) {
  for (const config::Source* to : DestinationsOf(source)) {
    if (!to->rows.reducing) continue;
    const char* key = to->rows.reducing->name();
    findings.Pass(key, fmt::format("{} gets {}", to->table, DescribeReducing(*to->rows.reducing)));
    if (const auto& rules = to->rows.reducing->on_change; rules && !rules->unknown_tags.empty()) {
      findings.Warn(
          key, "`deadband` names tags that the source lacks: " + Join(rules->unknown_tags, ", "),
          "Spell them as the tags_file does, in the same letter case, or remove them.");
    }
    if (wal.keep_delivered > 0s) continue;
    findings.Warn(
        key, "the readings that it leaves out are deleted, and cannot be sent later",
        R"(To keep them for `wal replay --in-full`, set keep_delivered = "30d" under [wal].)");
  }
}

}  // namespace

Status CheckOffline(const Common& common) {
  const Result<config::Config> config = LoadConfig(common);
  if (common.json) {
    Json mistakes = Json::array();
    const std::string report = Message(config.status());
    for (const std::string_view line : Split(report, '\n')) {
      if (!line.empty()) mistakes.push_back(line);
    }
    RETURN_IF_ERROR(PrintJson({{"ok", config.ok()}, {"mistakes", mistakes}}));
  }
  if (common.json || !config.ok()) return config.status();
  std::vector<std::vector<std::string>> rows = {
      {"log",
       fmt::format("{}, up to {}", config->wal.path.string(), FormatBytes(config->wal.max_size))},
      {"checkpoints", config->lakebase ? "Lakebase, schema " + config->lakebase->schema
                                       : "in the log only; there is no [lakebase]"}};
  if (config->push)
    rows.push_back({"sources", config->push->name + " for " + config->push->address});
  for (const config::Source& source : config->sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      rows.push_back({(to == &source ? "source " : "route ") + to->full_name(), "-> " + to->table});
      if (to->rows.reducing) rows.push_back({"", DescribeReducing(*to->rows.reducing)});
    }
    for (const auto& [problem, fix] : DoubtsAboutColumns(source))
      Warn(Printable(fmt::format("{}. {}", problem, fix)));
  }
  RETURN_IF_ERROR(PrintTable(rows));
  return Print("The config is valid. Nothing was connected to.\n");
}

void CheckEverything(const config::Config& config, Findings& findings) {
  findings.Begin("this machine");
  if (const std::int64_t now_us = SystemClock().WallMicros(); now_us < kEarliestPossibleUs) {
    findings.Fail("clock", "it shows " + FormatMicros(now_us) + ", so TLS will be refused",
                  "Turn on time synchronisation: timedatectl set-ntp true");
  }
  CheckDisk(config.wal, findings);
  const bool running = CheckLog(config.wal, findings);
  // CheckLog has said why, if the log cannot be read.
  const auto lanes = Select({config.wal}, {}, Stage::kAny).value_or(std::vector<LaneRange>());
  CheckStranded(config, lanes, findings);
  for (const config::Source& source : config.sources) {
    sources::LocalRelay local{running};
    for (const LaneRange& range : lanes) {
      if (range.origin.source == source.name) local.lanes.push_back(control::FromWire(range.lane));
    }
    findings.Begin("source " + source.name);
    app::KindOf(source).check(source, local, findings);
    for (const auto& [problem, fix] : DoubtsAboutColumns(source))
      findings.Warn("columns", problem, fix);
    CheckReducing(config.wal, source, findings);
  }
  CheckDatabricks(config, findings);
}

Status Check(const Common& common) {
  // A list of tags can be written only once the server lets the relay in, which this helps with.
  const Result<config::Config> config = LoadConfig(common, Drafts::kTolerated);
  if (!config.ok()) return CheckOffline(common);
  Printer printer(common.json);
  Findings findings([&](const Finding& finding) { printer.Add(finding); });
  findings.Begin("config");
  for (const std::string& line : config->mistakes_in_drafts)
    findings.Fail("tags", line, "The relay does not start until this is mended.");
  CheckEverything(*config, findings);
  const Status outcome = printer.Finish();
  return config->mistakes_in_drafts.empty() ? outcome : Status(Code::kInvalidArgument, "");
}

}  // namespace forebay::cli
