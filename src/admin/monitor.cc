#include "admin/monitor.h"

#include <algorithm>

#include "admin/verdict.h"
#include "base/text.h"
#include "base/time_text.h"
#include "relay/space/space_manager.h"
#include "storage/log/inspect.h"

namespace forebay::admin {
namespace {

using Stage = Part::Stage;

constexpr Duration kSampleEvery = 1s;
constexpr Duration kWaitForDisk = 4s;
constexpr Duration kFiguresOldAfter = 7s;
constexpr Duration kReportRefusalsFor = 30s;
constexpr Duration kReportUnreducedFor = 15min;
// Before that, the handshakes of the start would be taken for the usual traffic.
constexpr std::size_t kMomentsBeforeTrafficCounts = 3;
constexpr Duration kMomentEvery = 10s;
constexpr std::size_t kMomentsKept = 360;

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

std::optional<std::int64_t> KeptSince(const storage::Log& log, const storage::Lane& lane) {
  if (!lane.is_intake() || lane.truncated.sequence >= lane.acked()) return std::nullopt;
  return log.reader()
      .Past(lane, lane.truncated.sequence)
      .value_or(storage::Backlog())
      .oldest_received_at_us;
}

void AddBatching(const config::Source& to, SourceReport& source) {
  const config::Batching& batching = to.target.batching;
  const config::Window window =
      to.rows.has_window() ? *to.rows.reducing->window : config::Window{.grace = {}};
  source.max_batch_delay =
      std::max(source.max_batch_delay, batching.max_batch_delay + window.every + 2 * window.grace);
  source.reduces |= to.rows.reducing.has_value();
  source.max_batch_rows = source.reduces ? std::numeric_limits<std::int64_t>::max()
                                         : std::max(source.max_batch_rows, batching.max_batch_rows);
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
    sum.empty_events += own.empty_events;
    sum.left_out += own.left_out;
    sum.unreduced += own.unreduced;
    sum.last_unreduced_at = std::max(sum.last_unreduced_at, own.last_unreduced_at);
  }
}

}  // namespace

Monitor::Monitor(const relay::Context& context, Setting setting)
    : context_(context),
      started_at_(context.clock),
      running_(setting.running),
      setting_(std::move(setting)) {
  for (const storage::Lane& lane : context.log.Lanes())
    appended_[lane.id] = lane.contents.appended_events;
}

void Monitor::Configure(Setting setting) {
  const MutexLock lock(composing_);
  setting_ = std::move(setting);
}

Status Monitor::AddBacklogs(Report& report) {
  ASSIGN_OR_RETURN(const auto lanes, storage::Backlogs(context_.log));
  const bool keeps = context_.space.options().keep_delivered > 0s;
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
    if (const auto since_us = keeps ? KeptSince(context_.log, lane) : std::nullopt)
      source.kept_since_us = std::min(*since_us, source.kept_since_us.value_or(*since_us));
    Add(source.backlog, backlog);
    if (const storage::Sequence repacked = lane.contents.repacked_through;
        repacked > lane.acked()) {
      // It fails if the lane has just been truncated, and then there is nothing to forecast.
      const storage::Backlog rest = context_.log.reader().Past(lane, repacked).value_or(backlog);
      if (rest.events < backlog.events && rest.bytes < backlog.bytes)
        Add(source.repacked, {backlog.events - rest.events, backlog.bytes - rest.bytes});
    }
    for (TableReport& table : source.tables) {
      if (!lane.replay.table.empty()) break;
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
    source.has_too_many_series = source.counters.last_unreduced_at > context_.clock.Now() -
                                                                         source.max_batch_delay -
                                                                         kReportUnreducedFor;
    if (const auto& warning = source.counters.replay_warning;
        warning && context_.clock.Now() < warning->second + 24h)
      source.replay_warning = warning->first;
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
    ASSIGN_OR_RETURN(letters_, context_.ledger.dead_letters.CountBySource());
    skips_revision_ = revision;
    // Counting is spaced out so that it uses at most a twentieth of this thread's time.
    recount_at_ = began + 20 * (context_.clock.Now() - began);
  }
  for (const auto& [name, count] : letters_) {
    Named(report, name).dead_letters = count.letters;
    Named(report, name).dead_letter_reason = count.commonest_reason;
  }
  for (const auto& [name, losses] : context_.ledger.losses.Totals()) {
    SourceReport& source = Named(report, name);
    source.carried_events = losses.carried_events;
    source.loss_records = losses.records;
    source.lost_events = losses.events;
    source.losses_of_unknown_size = losses.of_unknown_size;
    source.last_loss_at_us = losses.last_at_us;
  }
  return Ok();
}

void Monitor::ReportStranded(const Report& report) {
  std::set<std::string> stranded;
  for (const SourceReport& source : report.sources) {
    if (!source.stranded) continue;
    stranded.insert(source.name);
    context_.health.Trouble(relay::SourcePart(source.name, "removed "),
                            Fail(Code::kFailedPrecondition,
                                 "its backlog is stranded, since the config has no such source. "
                                 "Put the name back to deliver it. `forebay wal reassign {} --to "
                                 "SOURCE` gives it to another "
                                 "source, and `forebay wal drop --stranded` gives it up",
                                 source.name));
  }
  for (const std::string& name : std::exchange(stranded_, stranded)) {
    if (!stranded.contains(name)) context_.health.Forget(relay::SourcePart(name, "removed "));
  }
}

// A sender that is turned away may not try again, so for a while afterwards the source is not ok.
void Monitor::ReportRefusals(const SourceReport& source, const relay::Counter& counter) {
  if (counter.refusal_part == nullptr) return;
  const Instant now = context_.clock.Now();
  std::map<std::string, std::pair<std::int64_t, std::vector<std::string>>> by_part;
  for (const auto& [reason, times] : source.counters.CountsOf(counter)) {
    auto& [count, reasons] = by_part[counter.refusal_part(reason)];
    count += times;
    reasons.push_back(reason);
  }
  for (const auto& [prefix, refused] : by_part) {
    const auto& [count, reasons] = refused;
    Part part = relay::SourcePart(source.name, prefix);
    part.kind = Part::Kind::kRefusedRequests;
    Refusals& known = refusals_[part.name];
    if (std::exchange(known.count, count) < count) {
      known.last_at = now;
      context_.health.Trouble(part,
                              Fail(Code::kAborted, "senders are being refused with {}: {} so far",
                                   Join(reasons, ", "), Counted(count, counter.noun)));
    } else if (known.last_at && now >= *known.last_at + kReportRefusalsFor) {
      known.last_at.reset();
      context_.health.Fine(part, "none has been refused for a while");
    }
  }
}

void Monitor::ReportMostlyBad(const Report& report) {
  const std::set<std::string> before = std::exchange(mostly_bad_, {});
  for (const SourceReport& source : report.sources) {
    if (!source.mostly_bad) continue;
    mostly_bad_.insert(source.name);
    if (before.contains(source.name)) continue;
    context_.health.Note(Level::kError, relay::SourcePart(source.name).name,
                         "most events are bad; see `forebay deadletter ls`");
  }
}

// Pauses are read from the log, so that they also show while the relay is stopped.
std::vector<Condition> Monitor::ConditionsWithPauses(Report& report) const {
  std::vector<Condition> conditions = context_.health.Conditions();
  for (const auto& [what, since_us] : context_.ledger.pauses.all()) {
    const auto source = std::ranges::find(report.sources, what.first, &SourceReport::name);
    if (source == report.sources.end()) continue;
    const bool intake = what.second == relay::Pauses::kIntake;
    (intake ? source->intake_paused : source->delivery_paused) = true;
    // A paused stream no longer tries, so its last outage says nothing about the present.
    std::erase_if(conditions, [&](const Condition& c) {
      return !intake && c.part.source == source->name && c.part.kind == Part::Kind::kStream &&
             c.state == State::kWaiting;
    });
    const Part part{intake ? Stage::kSource : Stage::kZerobus, source->name,
                    (intake ? "intake of " : "delivery of ") + source->name, Part::Kind::kPause};
    conditions.push_back({part, State::kWaiting, since_us,
                          Fail(Code::kAborted, "paused by `forebay pause`"), since_us});
  }
  return conditions;
}

void Monitor::AddLinks(Report& report) const {
  if (!report.running) return;
  report.budgets = setting_.budgets();
  const bool measured = totals_.size() >= 2 * kMomentsBeforeTrafficCounts;
  for (const auto& [hop, bytes] : TrafficByHop()) {
    LinkReport& link = report.links.emplace_back(LinkReport{hop, bytes});
    if (measured) {
      const Totals& before = totals_[kMomentsBeforeTrafficCounts];
      const std::int64_t earlier = before.wire_bytes.contains(hop) ? before.wire_bytes.at(hop) : 0;
      link.bytes_a_second =
          static_cast<double>(bytes.total() - earlier) / Seconds(context_.clock.Now() - before.at);
    }
    if (hop.is_local) continue;
    LinkReport& uplink = report.uplink;
    uplink.bytes = {uplink.bytes.sent + bytes.sent, uplink.bytes.received + bytes.received};
    if (link.bytes_a_second)
      uplink.bytes_a_second = uplink.bytes_a_second.value_or(0) + *link.bytes_a_second;
  }
  for (BudgetReport& budget : report.budgets) {
    double rate = 0;
    for (const LinkReport& link : report.links)
      rate += std::ranges::count(budget.hops, link.hop) > 0 ? link.bytes_a_second.value_or(0) : 0;
    if (rate <= 0) continue;
    const double seconds = std::max(0.0, static_cast<double>(budget.bytes - budget.spent) / rate);
    if (seconds * 1e6 < static_cast<double>(budget.renews_at_us - report.at_us))
      budget.seconds_until_spent = seconds;
  }
}

Report Monitor::Compose(bool recount) {
  Report report{setting_.running, context_.clock.WallMicros(),
                started_at_.WallMicros(context_.clock), setting_.gateway_name,
                setting_.counters_of_kinds};
  report.reload = setting_.reload;
  report.push = setting_.push;
  for (const config::Source& source : setting_.sources) {
    SourceReport& own =
        report.sources.emplace_back(SourceReport{source.name, source.rows.kind, source.table});
    for (const config::Source* to : DestinationsOf(source)) {
      AddBatching(*to, own);
      if (!source.routes.empty()) own.tables.push_back({to->route(), to->table});
    }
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
    source.dead_letter_bytes = budget.UseOf(source.name).dead_letters;
    for (const relay::Counter& counter : report.counters_of_kinds) ReportRefusals(source, counter);
  }
  bad_share_.AddTo(report, context_.clock.Now());
  if (setting_.running) {
    ReportStranded(report);
    ReportMostlyBad(report);
  }
  AddStates(ConditionsWithPauses(report), setting_.has_lakebase, report);
  forecast_.AddTo(report, budget, context_.clock.Now());
  AddLinks(report);
  AddVerdict(report);
  return report;
}

Report Monitor::Current() {
  const auto compose = [this] {
    const MutexLock lock(composing_);
    return Compose(/*recount=*/true);
  };
  if (!running_) return compose();
  // A read of a hung disk cannot be interrupted, so another thread makes it, one at a time.
  const auto deadline = std::chrono::steady_clock::now() + kWaitForDisk;
  for (bool begun_before_call = true;; begun_before_call = false) {
    std::shared_future<Report> report;
    {
      const MutexLock lock(mutex_);
      if (!asked_for_.valid() || asked_for_.wait_for(0s) == std::future_status::ready) {
        asked_for_ = std::async(std::launch::async, compose);
        begun_before_call = false;
      }
      report = asked_for_;
    }
    if (report.wait_until(deadline) != std::future_status::ready) return Latest(kWaitForDisk / 2);
    if (!begun_before_call) return report.get();
  }
}

void Monitor::Remember(const Report& report) {
  Totals totals{context_.clock.Now()};
  forecast_.Sample(report, totals.at);
  const MutexLock lock(mutex_);
  latest_ = report;
  latest_at_ = totals.at;
  if (!totals_.empty() && totals.at - totals_.back().at < kMomentEvery) return;
  Moment& moment = history_.emplace_back(Moment{report.at_us});
  for (const SourceReport& source : report.sources) {
    moment.pending_events += source.backlog.events;
    totals.received += source.received;
    totals.delivered += source.counters.rows_delivered;
  }
  for (const LinkReport& link : report.links) totals.wire_bytes[link.hop] = link.bytes.total();
  const Totals& before = totals_.empty() ? totals : totals_.back();
  // The totals fall when a reload removes a source.
  const auto rate = [&](std::int64_t change) {
    return std::max(0.0,
                    static_cast<double>(change) / std::max(1.0, Seconds(totals.at - before.at)));
  };
  moment.received_per_second = rate(totals.received - before.received);
  moment.delivered_per_second = rate(totals.delivered - before.delivered);
  totals_.push_back(std::move(totals));
  if (history_.size() <= kMomentsKept) return;
  history_.pop_front();
  totals_.pop_front();
}

Instant Monitor::Step() {
  const MutexLock lock(composing_);
  Remember(Compose(/*recount=*/false));
  return context_.clock.Now() + kSampleEvery;
}

Report Monitor::Latest() const { return Latest(kFiguresOldAfter); }

Report Monitor::Latest(Duration old_after) const {
  Report report;
  Duration age{};
  {
    const MutexLock lock(mutex_);
    report = latest_;
    if (latest_at_) age = context_.clock.Now() - *latest_at_;
  }
  if (age < old_after) return report;
  report.figures_are_old = true;
  report.at_us = context_.clock.WallMicros();
  report.troubles.clear();
  report.attention.clear();
  report.warnings.clear();
  for (SourceReport& source : report.sources) {
    source.received_per_second = source.delivered_per_second = 0;
    for (TableReport& table : source.tables) table.delivered_per_second = 0;
    source.seconds_until_full = source.seconds_to_drain = std::nullopt;
  }
  std::vector<Condition> conditions = ConditionsWithPauses(report);
  conditions.push_back(
      {{Stage::kLog, "", "status", Part::Kind::kLogUpkeep},
       State::kWaiting,
       report.at_us - Micros(age),
       Fail(Code::kDeadlineExceeded, "the log does not answer a read, so these figures are {} old",
            FormatSpan(Micros(age))),
       report.at_us - Micros(age)});
  AddStates(conditions, report.lakebase.state != "off", report);
  AddVerdict(report);
  return report;
}

std::vector<Moment> Monitor::History() const {
  const MutexLock lock(mutex_);
  return {history_.begin(), history_.end()};
}

}  // namespace forebay::admin
