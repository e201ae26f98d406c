#include "admin/verdict.h"

#include "base/text.h"
#include "base/time_text.h"

namespace forebay::admin {
namespace {

using Stage = Part::Stage;

constexpr double kFullSoonSeconds = 86'400;
constexpr std::int64_t kRecentLossUs = 3600 * kMicrosPerSecond;

// Among parts in the same state, it picks the one with the latest error, or else the first that
// reported.
template <typename Chosen>
Hop Worst(const std::vector<Condition>& all, const Chosen& chosen) {
  const auto rank = [](const Condition& c) {
    return std::tuple(c.state, c.part.kind == Part::Kind::kPause, c.last_error_at_us, -c.since_us);
  };
  std::optional<Condition> worst;
  for (const Condition& condition : all) {
    if (chosen(condition.part) && (!worst || rank(condition) > rank(*worst))) worst = condition;
  }
  return {worst ? std::string(NameOf(worst->state)) : "starting", worst};
}

// With no `route`, it covers all of the source's tables.
Hop ZerobusHop(const std::vector<Condition>& all, const std::string& source,
               const std::string* route) {
  const auto chosen = [&](const Part& part) {
    return part.stage == Stage::kZerobus && part.source == source &&
           (route == nullptr || part.route == *route || part.kind == Part::Kind::kPause);
  };
  const bool has_stream = std::ranges::any_of(all, [&](const Condition& c) {
    return chosen(c.part) && c.part.kind == Part::Kind::kStream;
  });
  Hop hop = Worst(all, chosen);
  return hop.state == "ok" && !has_stream ? Hop{"starting"} : hop;
}

void AddSourceStates(const std::vector<Condition>& all, SourceReport& source) {
  const bool served = !source.table.empty();
  const auto its_intake = [&](const Part& part) {
    return part.stage == Stage::kSource && part.source == source.name;
  };
  source.intake = served || source.stranded ? Worst(all, its_intake) : Hop{"off"};
  source.zerobus = served ? ZerobusHop(all, source.name, nullptr) : Hop{"off"};
  for (TableReport& table : source.tables) {
    table.zerobus = ZerobusHop(all, source.name, &table.route);
    if (table.zerobus.state == "starting" && source.zerobus.state == "ok")
      source.zerobus = table.zerobus;
  }
  const Hop worst = Worst(all, [&](const Part& part) {
    return part.stage != Stage::kLakebase &&
           (part.source == source.name || (part.source.empty() && part.stage == Stage::kLog));
  });
  source.state = served ? "ok" : "off";
  if (worst.condition && worst.condition->state != State::kOk) {
    source.state = worst.condition->part.kind == Part::Kind::kPause ? "paused" : worst.state;
    source.cause = worst.condition->part.name + ": " + Message(worst.condition->last_error);
  } else if (source.intake.state == "starting" || source.zerobus.state == "starting") {
    source.state = "starting";
    source.cause = fmt::format("it has not connected to {} yet",
                               source.intake.state == "starting" ? "its source" : "Zerobus");
  }
}

// Faults are alike if their parts and messages differ only in numbers.
std::string Likeness(const Condition& trouble) {
  std::string text = trouble.part.name + Message(trouble.last_error);
  std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
  return trouble.part.source + " " + text;
}

std::vector<TroubleGroup> Group(const std::vector<Condition>& troubles) {
  std::vector<TroubleGroup> groups;
  std::map<std::string, std::size_t> places;
  for (const Condition& trouble : troubles) {
    const auto [place, first] = places.try_emplace(Likeness(trouble), groups.size());
    if (first) groups.push_back({trouble});
    groups[place->second].parts.push_back(trouble.part.name);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const TroubleGroup& group) { return group.first.state; });
  return groups;
}

std::string Span(double seconds) { return FormatSpan(static_cast<std::int64_t>(seconds * 1e6)); }

void AddSourceVerdict(const SourceReport& source, Report& report) {
  const auto warn = [&](const std::string& text) {
    report.warnings.push_back(fmt::format("source {}: {}", source.name, text));
  };
  if (source.dead_letters > 0) {
    report.attention.push_back(fmt::format("source {} has {}; see `forebay deadletter ls`",
                                           source.name,
                                           Counted(source.dead_letters, "dead letter")));
  }
  if (source.state == "starting") warn(source.cause);
  if (source.seconds_until_full && *source.seconds_until_full < kFullSoonSeconds)
    warn(fmt::format("the log will be full in {}", Span(*source.seconds_until_full)));
  if (source.last_loss_at_us && std::abs(report.at_us - *source.last_loss_at_us) < kRecentLossUs)
    warn(fmt::format("events were lost in the last hour, and {} in all; see `forebay wal ls`",
                     source.lost_events));
}

}  // namespace

void AddStates(const std::vector<Condition>& conditions, bool has_lakebase, Report& report) {
  std::ranges::copy_if(conditions, std::back_inserter(report.troubles),
                       [](const Condition& c) { return c.state != State::kOk; });
  report.trouble_groups = Group(report.troubles);
  if (!report.running) {
    report.log = report.lakebase = {"stopped"};
    for (SourceReport& source : report.sources) {
      source.state = "stopped";
      source.cause = "the relay is not running";
      source.intake = source.zerobus = {"stopped"};
      for (TableReport& table : source.tables) table.zerobus = {"stopped"};
    }
    return;
  }
  const auto hop = [&](Stage stage) {
    return Worst(conditions, [=](const Part& part) { return part.stage == stage; });
  };
  report.log = hop(Stage::kLog);
  report.lakebase = has_lakebase ? hop(Stage::kLakebase) : Hop{"off"};
  for (SourceReport& source : report.sources) AddSourceStates(conditions, source);
}

void AddVerdict(Report& report) {
  if (!report.running) report.attention.emplace_back("the relay is not running");
  for (const Condition& trouble : report.troubles) {
    // A log that refuses events needs attention even if it will recover, since senders may not try
    // again.
    if (trouble.state != State::kBlocked && trouble.part.stage != Stage::kLog) continue;
    report.attention.push_back(trouble.part.name + ": " + Message(trouble.last_error));
  }
  for (const SourceReport& source : report.sources) AddSourceVerdict(source, report);
  if (report.lakebase.state == "starting")
    report.warnings.emplace_back("the relay has not connected to Lakebase yet");
  const bool has_rate = std::ranges::any_of(
      report.links, [](const LinkReport& link) { return link.bytes_a_second.has_value(); });
  for (const BudgetReport& budget : report.budgets) {
    if (budget.spent < budget.bytes && budget.seconds_until_spent) {
      report.warnings.push_back(
          fmt::format("the data_budget of [{}] will be spent in {}, before it renews",
                      budget.target, Span(*budget.seconds_until_spent)));
    } else if (budget.spent >= budget.bytes ||
               (!has_rate && budget.spent > budget.bytes / 10 * 8)) {
      report.warnings.push_back(fmt::format("{}% of the data_budget of [{}] is spent",
                                            budget.spent / (budget.bytes / 100), budget.target));
    }
  }
  if (!report.reload.refusal.empty())
    report.warnings.push_back("the last reload failed: " + report.reload.refusal);
  if (!report.reload.needs_restart.empty())
    report.warnings.push_back("these changes need a restart: " +
                              Join(report.reload.needs_restart, ", "));
}

}  // namespace forebay::admin
