#include "remote/trial.h"

#include <algorithm>

#include "base/text.h"
#include "base/time_text.h"
#include "relay/parts.h"

namespace forebay::remote {
namespace {

// A trial lasts until each source has had enough events, within these limits.
constexpr Duration kShortestTrial = 10min;
constexpr Duration kLongestTrial = 24h;
constexpr std::int64_t kEnoughEvents = 20;

constexpr Duration kBlockedFor = 10s;
// A mistyped address looks like an outage.
constexpr Duration kNotReadingFor = 1min;
// One or two dead letters may be the sender's fault, unless no good event follows them.
constexpr std::int64_t kEnoughLetters = 3;
constexpr Duration kOnlyBadFor = 30s;

double Share(std::int64_t part, std::int64_t whole) {
  return part <= 0 ? 0 : static_cast<double>(part) / static_cast<double>(std::max(part, whole));
}

bool IsWorse(double bad_share, double before) { return bad_share > 2 * before + 0.05; }

// Of the table where it is highest, lately or over the life of the source's lanes.
double BadShareOf(const admin::SourceReport& source) {
  std::map<std::string, storage::Outcomes> by_table;
  for (const admin::PartitionReport& partition : source.lanes) {
    if (!partition.lane.is_intake()) continue;
    for (const storage::Cursor& cursor : partition.lane.cursors)
      by_table[cursor.consumer] += cursor.outcomes;
  }
  double share = source.recent_bad_share;
  // Letters that an operator has since dropped or retried say nothing about the present.
  for (const auto& [table, outcomes] : by_table) {
    share = std::max(
        share, Share(std::min(outcomes.dead_letters, source.dead_letters), outcomes.events()));
  }
  return share;
}

std::vector<Mark> MarksOfSource(const admin::SourceReport& source) {
  std::vector<Mark> marks;
  for (const admin::PartitionReport& partition : source.lanes) {
    if (!partition.lane.is_intake()) continue;
    for (const storage::Cursor& cursor : partition.lane.cursors) {
      marks.push_back({partition.lane.id, cursor.consumer, cursor.counted_after,
                       cursor.outcomes.events(), cursor.outcomes.dead_letters});
    }
  }
  return marks;
}

bool HasHeld(bool holds, Duration span, std::optional<Instant>& since, Instant now) {
  since = holds ? std::optional(since.value_or(now)) : std::nullopt;
  return since && now - *since >= span;
}

// A replay to a table that refuses it blocks the source's state, but none of its own events.
bool IsBlocked(const admin::Report& report, const admin::SourceReport& source) {
  bool by_replay = false;
  bool by_other = source.mostly_bad.has_value() || source.log.state == "blocked";
  for (const Condition& trouble : report.troubles) {
    if (trouble.state == State::kBlocked && trouble.part.source == source.name &&
        trouble.part.stage != Part::Stage::kLakebase)
      (relay::IsOfReplay(trouble.part) ? by_replay : by_other) = true;
  }
  return source.state == "blocked" && (by_other || !by_replay);
}

}  // namespace

std::map<std::string, Before> SourcesBefore(const admin::Report& report,
                                            const std::set<std::string>& changed,
                                            const std::set<std::string>& staying) {
  std::map<std::string, Before> sources;
  std::optional<Before> removed;
  for (const admin::SourceReport& source : report.sources) {
    const std::string name = Lower(source.name);
    if (!changed.contains(name) || source.table.empty()) continue;
    sources[name] = {IsBlocked(report, source), source.intake.state == "ok", BadShareOf(source)};
    if (!staying.contains(name) && (!removed || removed->blocked)) removed = sources[name];
  }
  for (const std::string& name : changed) {
    if (removed) sources.try_emplace(name, *removed);
  }
  return sources;
}

std::vector<Mark> MarksOf(const admin::Report& report,
                          const std::map<std::string, Before>& sources) {
  std::vector<Mark> marks;
  for (const admin::SourceReport& source : report.sources) {
    if (sources.contains(Lower(source.name)))
      std::ranges::move(MarksOfSource(source), std::back_inserter(marks));
  }
  return marks;
}

Trial::Trial(const WayBack& way, Instant now)
    : began_(now - std::chrono::seconds(way.tried_for_s)) {
  for (const auto& [name, before] : way.sources) sources_[name].before = before;
  for (const Mark& mark : way.marks) last_seen_[{mark.lane, mark.route, mark.counted_after}] = mark;
}

void Trial::Count(const admin::SourceReport& source, Watched& watched) {
  for (const Mark& now : MarksOfSource(source)) {
    const Mark before = std::exchange(last_seen_[{now.lane, now.route, now.counted_after}], now);
    Tally& sum = watched.by_table[now.route];
    sum.events += std::max<std::int64_t>(0, now.events - before.events);
    // A retry lowers the count.
    sum.bad += std::max<std::int64_t>(0, now.dead_letters - before.dead_letters);
  }
}

Status Trial::FindSilence(const admin::SourceReport& source, Watched& watched, Instant now) {
  std::int64_t& patience_s = watched.before.patience_s;
  const bool has_event =
      source.received > std::exchange(watched.received, source.received).value_or(source.received);
  if (has_event || source.table.empty() || source.intake_paused || source.full) patience_s = 0;
  // An intake that refuses its senders is in trouble only now and then, so the count goes on.
  const bool is_reading = source.intake.state == "ok";
  const bool is_silent = patience_s > 0 && (is_reading || watched.silent_since);
  if (!HasHeld(is_silent, 1s * patience_s, watched.silent_since, now) || !is_reading) return Ok();
  return Fail(Code::kAborted, "source {} had events steadily, and has had none for {}", source.name,
              FormatSpan(Micros(1s * patience_s)));
}

Status Trial::FindHarm(const admin::SourceReport& source, bool is_blocked, Watched& watched,
                       Instant now) const {
  const Before& before = watched.before;
  Tally worst;
  for (const auto& [table, tally] : watched.by_table) {
    if (tally.bad > worst.bad && IsWorse(Share(tally.bad, tally.events), before.bad_share))
      worst = tally;
  }
  const bool only_bad = worst.bad > 0 && worst.bad >= worst.events;
  if (HasHeld(only_bad, kOnlyBadFor, watched.only_bad_since, now) || worst.bad >= kEnoughLetters) {
    return Fail(Code::kAborted, "{} of {} of source {} became dead letters: {}", worst.bad,
                Counted(std::max(worst.bad, worst.events), "event"), source.name,
                source.dead_letter_reason);
  }
  if (HasHeld(is_blocked && !before.blocked, kBlockedFor, watched.blocked_since, now)) {
    if (!source.stranded)
      return Fail(Code::kAborted, "it blocked source {}: {}", source.name, source.cause);
    return Fail(Code::kAborted,
                "it removes source {0}, which has a backlog. Run `pause {0} --intake` first, and "
                "let the backlog drain or give it up with `wal drop {0}`",
                source.name);
  }
  const bool is_not_reading = before.reading && source.intake.state != "ok" &&
                              !source.table.empty() && !source.intake_paused && !source.full &&
                              now < began_ + kShortestTrial;
  if (!HasHeld(is_not_reading, kNotReadingFor, watched.not_reading_since, now)) return Ok();
  return Fail(Code::kAborted, "source {} has not been read for a minute: {}", source.name,
              source.cause);
}

Result<bool> Trial::Judge(const admin::Report& report, Instant now) {
  bool has_passed = now >= began_ + kShortestTrial;
  for (const admin::SourceReport& source : report.sources) {
    const auto found = sources_.find(Lower(source.name));
    if (found == sources_.end()) continue;
    Watched& watched = found->second;
    Count(source, watched);
    RETURN_IF_ERROR(FindSilence(source, watched, now));
    RETURN_IF_ERROR(FindHarm(source, IsBlocked(report, source), watched, now));
    const auto has_enough = [&](const std::string& route) {
      return watched.by_table[route].events >= kEnoughEvents;
    };
    has_passed &= source.table.empty() ||
                  (!watched.blocked_since && has_enough("") &&
                   std::ranges::all_of(source.tables, has_enough, &admin::TableReport::route));
  }
  return has_passed || now >= began_ + kLongestTrial;
}

}  // namespace forebay::remote
