#include "admin/verdict.h"

#include <algorithm>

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

std::string Describe(const MostlyBad& share) {
  return fmt::format("MOST EVENTS ARE BAD: {} of the last {}{} became dead letters", share.bad,
                     share.of, share.route.empty() ? "" : " for route " + share.route);
}

std::string Describe(const Condition& trouble, const std::vector<TroubleGroup>& groups) {
  const auto group = std::ranges::find_if(groups, [&](const TroubleGroup& candidate) {
    return std::ranges::count(candidate.parts, trouble.part.name) > 0;
  });
  const std::string text = trouble.part.name + ": " + Message(trouble.last_error);
  return group->parts.size() == 1 ? text : fmt::format("{} (the same on {})", text, group->title);
}

void AddSourceStates(const std::vector<Condition>& all, const std::vector<TroubleGroup>& groups,
                     SourceReport& source) {
  const bool served = !source.table.empty();
  const auto its_intake = [&](const Part& part) {
    return part.stage == Stage::kSource && part.source == source.name;
  };
  source.intake = served || source.stranded ? Worst(all, its_intake) : Hop{"off"};
  source.log = Worst(all, [&](const Part& part) {
    return part.stage == Stage::kLog && (part.source.empty() || part.source == source.name);
  });
  source.full = std::ranges::any_of(all, [&](const Condition& c) {
    return c.state != State::kOk &&
           (c.part.kind == Part::Kind::kVolume ||
            (c.part.kind == Part::Kind::kRoom && c.part.source == source.name));
  });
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
  source.cause.clear();
  if (source.mostly_bad && worst.state != "blocked") {
    source.state = "blocked";
    source.cause = Describe(*source.mostly_bad);
  } else if (worst.condition && worst.condition->state != State::kOk) {
    source.state = worst.condition->part.kind == Part::Kind::kPause ? "paused" : worst.state;
    source.cause = Describe(*worst.condition, groups);
  } else if (source.intake.state == "starting" || source.zerobus.state == "starting") {
    source.state = "starting";
    source.cause = fmt::format("it has not connected to {} yet",
                               source.intake.state == "starting" ? "its source" : "Zerobus");
  }
}

// Faults are alike if one job fails with one code, on whichever partition or stream.
auto Likeness(const Condition& trouble) {
  Part job = trouble.part;
  job.partition.clear();
  job.stream = 0;
  return std::pair(job.key(), trouble.last_error.code());
}

// Such as "0 to 3, 7".
std::string Ranges(std::vector<std::int64_t> numbers) {
  std::ranges::sort(numbers);
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{} to {}", numbers[first], numbers[last]));
  }
  return Join(ranges, ", ");
}

// Numbered partitions share one name, with a list of the numbers.
std::string TitleOf(const std::vector<Part>& parts) {
  std::vector<std::int64_t> numbers;
  std::vector<std::string> names;
  for (const Part& part : parts) {
    if (const auto number = ParseNumber(part.partition)) numbers.push_back(*number);
    names.push_back(part.name);
  }
  if (parts.size() == 1 || numbers.size() < parts.size()) return Join(names, "; ");
  return ReplaceAll(names.front(), " partition " + parts.front().partition,
                    " partitions " + Ranges(numbers));
}

std::vector<TroubleGroup> Group(const std::vector<Condition>& troubles) {
  std::vector<TroubleGroup> groups;
  std::vector<std::vector<Part>> parts;
  std::map<std::pair<Part::Key, Code>, std::size_t> places;
  for (const Condition& trouble : troubles) {
    const auto [place, first] = places.try_emplace(Likeness(trouble), groups.size());
    if (first) groups.push_back({trouble});
    parts.resize(groups.size());
    groups[place->second].parts.push_back(trouble.part.name);
    parts[place->second].push_back(trouble.part);
  }
  for (std::size_t i = 0; i < groups.size(); ++i) groups[i].title = TitleOf(parts[i]);
  std::ranges::stable_sort(groups, std::greater(),
                           [](const TroubleGroup& group) { return group.first.state; });
  return groups;
}

std::string Span(double seconds) { return FormatSpan(static_cast<std::int64_t>(seconds * 1e6)); }

void AddSourceVerdict(const SourceReport& source, Report& report) {
  const auto warn = [&](const std::string& text) {
    report.warnings.push_back(fmt::format("source {}: {}", source.name, text));
  };
  if (source.mostly_bad) {
    report.attention.insert(
        report.attention.begin(),
        fmt::format("source {}: {}. `forebay deadletter ls` says why; fix the mapping or the "
                    "sender, then retry them",
                    source.name, Describe(*source.mostly_bad)));
  }
  if (source.dead_letters > 0) {
    report.attention.push_back(fmt::format("source {} has {}; see `forebay deadletter ls`",
                                           source.name,
                                           Counted(source.dead_letters, "dead letter")));
  }
  if (source.state == "starting") warn(source.cause);
  if (!source.replay_warning.empty()) warn(source.replay_warning);
  if (source.has_too_many_series)
    warn(
        "it has more series than max_series, so some rows go unreduced; check `key`, or raise "
        "that");
  if (source.seconds_until_full && *source.seconds_until_full < kFullSoonSeconds)
    warn(fmt::format("the log will be full in {}", Span(*source.seconds_until_full)));
  if (source.last_loss_at_us && std::abs(report.at_us - *source.last_loss_at_us) < kRecentLossUs)
    warn(fmt::format(
        "a loss was recorded in the last hour, which makes {} in all; see `forebay wal ls`",
        DescribeLost(source.lost_events, source.losses_of_unknown_size)));
}

}  // namespace

std::string DescribeLost(std::int64_t lost_events, std::int64_t losses_of_unknown_size) {
  if (losses_of_unknown_size == 0) return Counted(lost_events, "event");
  return "an unknown number of events" +
         (lost_events == 0 ? "" : fmt::format(" (at least {})", lost_events));
}

void AddStates(const std::vector<Condition>& conditions, bool has_lakebase, Report& report) {
  std::ranges::copy_if(conditions, std::back_inserter(report.troubles),
                       [](const Condition& c) { return c.state != State::kOk; });
  report.trouble_groups = Group(report.troubles);
  if (!report.running) {
    report.log = report.lakebase = {"stopped"};
    for (SourceReport& source : report.sources) {
      source.state = "stopped";
      source.cause = "the relay is not running";
      source.intake = source.log = source.zerobus = {"stopped"};
      for (TableReport& table : source.tables) table.zerobus = {"stopped"};
    }
    return;
  }
  const auto hop = [&](Stage stage) {
    return Worst(conditions, [=](const Part& part) { return part.stage == stage; });
  };
  report.log = hop(Stage::kLog);
  report.lakebase = has_lakebase ? hop(Stage::kLakebase) : Hop{"off"};
  for (SourceReport& source : report.sources)
    AddSourceStates(conditions, report.trouble_groups, source);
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
  if (report.push && !report.push->failure.empty())
    report.attention.push_back(report.push->failure);
  if (report.push && report.push->version == 0 &&
      std::ranges::all_of(report.sources, &std::string::empty, &SourceReport::table))
    report.attention.emplace_back("the gateway has no source; `forebay fleet push` gives it some");
  if (report.reload.at_start) {
    report.warnings.push_back(
        "the config file was refused, so the last config that ran is in use; fix the file, and "
        "reload: " +
        report.reload.refusal);
  } else if (!report.reload.refusal.empty()) {
    report.warnings.push_back("the last reload failed: " + report.reload.refusal);
  }
  if (!report.reload.no_copy.empty())
    report.warnings.push_back("a mistyped config would stop the next start: " +
                              report.reload.no_copy);
  if (!report.reload.needs_restart.empty())
    report.warnings.push_back("these changes need a restart: " +
                              Join(report.reload.needs_restart, ", "));
}

std::vector<std::string> Problems(const Report& report) {
  std::vector<std::string> problems = report.attention;
  std::erase_if(problems, [&](const std::string& reason) {
    return std::ranges::any_of(report.troubles, [&](const Condition& trouble) {
      return reason == trouble.part.name + ": " + Message(trouble.last_error);
    });
  });
  for (const TroubleGroup& group : report.trouble_groups)
    problems.push_back(Describe(group.first, report.trouble_groups));
  problems.insert(problems.end(), report.warnings.begin(), report.warnings.end());
  return problems;
}

}  // namespace forebay::admin
