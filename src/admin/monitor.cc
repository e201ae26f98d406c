#include "admin/monitor.h"

#include <algorithm>

#include "base/text.h"
#include "relay/space/space_manager.h"
#include "storage/log/inspect.h"

namespace forebay::admin {
namespace {

using Stage = Part::Stage;

constexpr Duration kSampleEvery = 1s;
constexpr std::size_t kSamplesInARate = 60;
constexpr Duration kMomentEvery = 10s;
constexpr std::size_t kMomentsKept = 360;

double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

SourceReport& Named(Report& report, const std::string& name) {
  const auto found = std::ranges::find(report.sources, name, &SourceReport::name);
  if (found != report.sources.end()) return *found;
  return report.sources.emplace_back(SourceReport{.name = name});
}

void Add(storage::Backlog& sum, const storage::Backlog& more) {
  sum.events += more.events;
  sum.bytes += more.bytes;
  if (!more.oldest_received_at_us) return;
  const std::int64_t oldest = *more.oldest_received_at_us;
  sum.oldest_received_at_us = std::min(oldest, sum.oldest_received_at_us.value_or(oldest));
}

void AddCounters(const relay::SharedState& shared, SourceReport& source) {
  relay::SourceCounters& sum = source.counters = shared.counters(source.name);
  for (TableReport& table : source.tables) {
    const relay::SourceCounters own =
        table.route.empty() ? sum : shared.counters(source.name + "." + table.route);
    table.rows_delivered = own.rows_delivered;
    if (table.route.empty()) continue;
    sum.rows_delivered += own.rows_delivered;
    sum.row_bytes_delivered += own.row_bytes_delivered;
    sum.missing_fields += own.missing_fields;
    sum.unknown_fields += own.unknown_fields;
    sum.bad_values += own.bad_values;
  }
}

// Among parts in the same state, it picks the one with the latest error, or else the first that
// reported.
Hop Worst(const std::vector<Condition>& all, Stage stage, const std::string& source,
          const std::string* route = nullptr) {
  const auto rank = [](const Condition& c) {
    return std::tuple(c.state, c.last_error_at_us, -c.since_us);
  };
  std::optional<Condition> worst;
  for (const Condition& condition : all) {
    if (condition.part.stage != stage) continue;
    if (!source.empty() && condition.part.source != source) continue;
    if (route != nullptr && condition.part.route != *route) continue;
    if (!worst || rank(condition) > rank(*worst)) worst = condition;
  }
  return {worst ? std::string(NameOf(worst->state)) : "starting", worst};
}

void AddAttention(Report& report) {
  if (!report.running) report.attention.emplace_back("the relay is not running");
  for (const Condition& trouble : report.troubles) {
    // A log that refuses events needs attention even if it will recover, since senders may not try
    // again.
    if (trouble.state != State::kBlocked && trouble.part.stage != Stage::kLog) continue;
    report.attention.push_back(trouble.part.name + ": " + Message(trouble.last_error));
  }
  for (const SourceReport& source : report.sources) {
    if (source.dead_letters == 0) continue;
    report.attention.push_back(fmt::format("source {} has {}; see `forebay deadletter ls`",
                                           source.name,
                                           Counted(source.dead_letters, "dead letter")));
  }
}

}  // namespace

Monitor::Monitor(const relay::Context& context, Setting setting)
    : context_(context),
      setting_(std::move(setting)),
      started_at_us_(context.clock.WallMicros()),
      last_moment_{context.clock.Now()} {
  for (const storage::Lane& lane : context.log.Lanes())
    appended_[lane.id] = lane.contents.appended_events;
}

Status Monitor::AddBacklogs(Report& report) {
  ASSIGN_OR_RETURN(const auto lanes, storage::Backlogs(context_.log));
  std::map<storage::LaneId, std::int64_t> appended;
  for (const auto& [lane, backlog, pending_by_cursor] : lanes) {
    const std::string& name = lane.origin.source;
    appended[lane.id] = lane.contents.appended_events;
    if (lane.is_intake()) received_[name] += lane.contents.appended_events - appended_[lane.id];
    const bool configured = std::ranges::count(setting_.sources, name, &config::Source::name) > 0;
    if (!configured && lane.drained() && setting_.sources_known) continue;
    SourceReport& source = Named(report, name);
    source.stranded = !configured && setting_.sources_known;
    if (source.kind.empty()) source.kind = lane.origin.kind;
    source.lanes.push_back({lane, backlog});
    source.kept_bytes += lane.delivered_bytes();
    Add(source.backlog, backlog);
    for (TableReport& table : source.tables) {
      // A route that is new to the config has no cursor until the relay starts.
      const std::size_t cursor =
          std::ranges::find(lane.cursors, table.route, &storage::Cursor::consumer) -
          lane.cursors.begin();
      table.pending_events +=
          cursor < lane.cursors.size() ? pending_by_cursor[cursor] : backlog.events;
    }
  }
  appended_ = std::move(appended);
  for (SourceReport& source : report.sources) {
    AddCounters(context_.shared, source);
    source.received = received_[source.name];
    for (const auto& [partition, end] : source.counters.hub_ends) {
      const auto reading = std::ranges::find_if(
          source.lanes.rbegin(), source.lanes.rend(), [id = partition](const PartitionReport& p) {
            return p.lane.is_intake() && p.lane.origin.partition == id;
          });
      if (reading == source.lanes.rend()) continue;
      reading->lag_events = std::max<std::int64_t>(0, end - reading->lane.durable.sequence);
      source.lag_events = source.lag_events.value_or(0) + *reading->lag_events;
    }
  }
  return Ok();
}

Status Monitor::AddSkips(Report& report, bool recount) {
  const Instant began = context_.clock.Now();
  const std::uint64_t revision = context_.log.skips_revision();
  if (revision != skips_revision_ && (recount || began >= recount_at_)) {
    Report counted;
    const auto count = [&](const storage::Skip& skip) {
      SourceReport& source = Named(counted, skip.origin.source);
      if (relay::IsCarriedAway(skip.cause)) {
        source.carried_events += skip.events();
      } else {
        ++source.loss_records;
        source.lost_events += skip.events();
      }
      return Ok();
    };
    RETURN_IF_ERROR(context_.ledger.losses.ForEach(count));
    ASSIGN_OR_RETURN(const auto letters, context_.ledger.dead_letters.CountBySource());
    for (const auto& [source, number] : letters) Named(counted, source).dead_letters = number;
    skips_ = std::move(counted);
    skips_revision_ = revision;
    // Counting is spaced out so that it uses at most a twentieth of this thread's time.
    recount_at_ = began + 20 * (context_.clock.Now() - began);
  }
  for (const SourceReport& counted : skips_.sources) {
    SourceReport& source = Named(report, counted.name);
    source.dead_letters = counted.dead_letters;
    source.carried_events = counted.carried_events;
    source.loss_records = counted.loss_records;
    source.lost_events = counted.lost_events;
  }
  return Ok();
}

void Monitor::ReportStranded(const Report& report) {
  std::set<std::string> stranded;
  for (const SourceReport& source : report.sources) {
    if (!source.stranded) continue;
    stranded.insert(source.name);
    context_.health.Trouble(relay::SourcePart(source.name),
                            Fail(Code::kFailedPrecondition,
                                 "its backlog is stranded, since the config has no such source. "
                                 "`forebay wal reassign {} --to SOURCE` gives it to another "
                                 "source, and `forebay wal drop --stranded` gives it up",
                                 source.name));
  }
  for (const std::string& name : std::exchange(stranded_, stranded)) {
    if (!stranded.contains(name)) context_.health.Forget(relay::SourcePart(name));
  }
}

void Monitor::AddHops(Report& report) const {
  const std::vector<Condition> all = context_.health.Conditions();
  const auto hop = [&](Stage stage, const std::string& source = "") {
    return setting_.running ? Worst(all, stage, source) : Hop{"stopped"};
  };
  report.log = hop(Stage::kLog);
  report.lakebase = setting_.has_lakebase || !setting_.running ? hop(Stage::kLakebase) : Hop{"off"};
  for (SourceReport& source : report.sources) {
    const bool served = !source.table.empty() || !setting_.running;
    source.intake = served || source.stranded ? hop(Stage::kSource, source.name) : Hop{"off"};
    source.zerobus = served ? hop(Stage::kZerobus, source.name) : Hop{"off"};
    for (TableReport& table : source.tables)
      table.zerobus = setting_.running ? Worst(all, Stage::kZerobus, source.name, &table.route)
                                       : Hop{"stopped"};
  }
  std::ranges::copy_if(all, std::back_inserter(report.troubles),
                       [](const Condition& c) { return c.state != State::kOk; });
}

void Monitor::AddRates(SourceReport& source) const {
  if (source.backlog.events == 0 && setting_.running) source.seconds_to_drain = 0;
  if (samples_.empty() || !samples_.front().sources.contains(source.name)) return;
  const Totals& before = samples_.front().sources.at(source.name);
  const double seconds = std::max(1.0, Seconds(context_.clock.Now() - samples_.front().at));
  const auto rate = [&](std::int64_t change) { return static_cast<double>(change) / seconds; };
  source.received_per_second = rate(source.received - before.received);
  source.delivered_per_second = rate(source.counters.rows_delivered - before.delivered);
  if (source.backlog.events == 0) return;
  const double shrinking = rate(before.pending_events - source.backlog.events);
  const double growing = rate(source.backlog.bytes - before.pending_bytes);
  if (shrinking > 0) {
    source.seconds_to_drain = static_cast<double>(source.backlog.events) / shrinking;
  } else if (growing > 0 && source.room_bytes > 0) {
    source.seconds_until_full = static_cast<double>(source.room_bytes) / growing;
  }
}

Report Monitor::Compose(bool recount) {
  Report report{setting_.running, context_.clock.WallMicros(), started_at_us_};
  for (const config::Source& source : setting_.sources) {
    report.sources.push_back({source.name, source.rows.kind, source.table});
    if (source.routes.empty()) continue;
    for (const config::Source* to : DestinationsOf(source))
      report.sources.back().tables.push_back({to->route(), to->table});
  }
  Status read = AddBacklogs(report);
  read.Update(AddSkips(report, recount));
  if (!read.ok()) report.attention.push_back("the log cannot be read: " + Message(read));
  const relay::Budget budget = context_.space.budget();
  report.size_bytes = budget.total;
  report.max_size_bytes = budget.max_size;
  report.volume_spare_bytes = std::max<std::int64_t>(0, budget.volume.for_intake);
  for (SourceReport& source : report.sources) {
    const std::int64_t room = std::min(budget.Room(source.name), budget.volume.for_intake);
    source.room_bytes = std::max<std::int64_t>(0, room + source.kept_bytes);
    AddRates(source);
  }
  if (setting_.running) ReportStranded(report);
  AddHops(report);
  AddAttention(report);
  return report;
}

Report Monitor::Current() {
  const MutexLock lock(composing_);
  return Compose(/*recount=*/true);
}

void Monitor::Remember(const Report& report) {
  Sample sample{context_.clock.Now()};
  for (const SourceReport& source : report.sources) {
    sample.sources[source.name] = {source.received, source.counters.rows_delivered,
                                   source.backlog.bytes, source.backlog.events};
  }
  samples_.push_back(sample);
  if (samples_.size() > kSamplesInARate) samples_.pop_front();

  const MutexLock lock(mutex_);
  latest_ = report;
  if (!history_.empty() && sample.at - last_moment_.at < kMomentEvery) return;
  const double seconds = std::max(1.0, Seconds(sample.at - last_moment_.at));
  Moment& moment = history_.emplace_back(Moment{report.at_us});
  for (const SourceReport& source : report.sources) {
    const Totals& before = last_moment_.sources[source.name];
    moment.pending_events += source.backlog.events;
    moment.received_per_second += static_cast<double>(source.received - before.received) / seconds;
    moment.delivered_per_second +=
        static_cast<double>(source.counters.rows_delivered - before.delivered) / seconds;
  }
  last_moment_ = std::move(sample);
  if (history_.size() > kMomentsKept) history_.pop_front();
}

Instant Monitor::Step() {
  const MutexLock lock(composing_);
  Remember(Compose(/*recount=*/false));
  return context_.clock.Now() + kSampleEvery;
}

Report Monitor::Latest() const {
  const MutexLock lock(mutex_);
  return latest_;
}

std::vector<Moment> Monitor::History() const {
  const MutexLock lock(mutex_);
  return {history_.begin(), history_.end()};
}

}  // namespace forebay::admin
