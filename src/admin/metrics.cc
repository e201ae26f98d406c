#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

#include "admin/report.h"

namespace forebay::admin {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

class Metrics {
 public:
  // A name that ends in _total is a counter's.
  template <typename Number>
  void Add(const std::string& name, const char* help, Number value, Labels labels = {}) {
    const std::string full = "forebay_" + name;
    auto family = std::ranges::find(families_, full, &prometheus::MetricFamily::name);
    if (family == families_.end()) {
      using Type = prometheus::MetricType;
      family = families_.insert(
          family, {full, help, name.ends_with("_total") ? Type::Counter : Type::Gauge});
    }
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  void AddHop(const std::string& name, const std::string& source, const Hop& hop) {
    for (const char* state : {"starting", "ok", "waiting", "blocked"}) {
      if (hop.state == "off") break;
      Add("hop_state", "1 for the state that a hop is in, 0 for the others.", hop.state == state,
          {{"hop", name}, {"source", source}, {"state", state}});
    }
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

double MicrosAsSeconds(std::int64_t micros) { return static_cast<double>(micros) / 1e6; }

void AddSource(const SourceReport& source, std::int64_t now_us, Metrics& metrics) {
  const auto add = [&](const char* name, const char* help, auto value) {
    metrics.Add(name, help, value, {{"source", source.name}});
  };
  const relay::SourceCounters& counters = source.counters;
  metrics.AddHop("source", source.name, source.intake);
  metrics.AddHop("zerobus", source.name, source.zerobus);
  for (const char* state : {"starting", "ok", "waiting", "paused", "blocked"}) {
    metrics.Add("source_state", "1 for the state that a source is in, 0 for the others.",
                source.state == state, {{"source", source.name}, {"state", state}});
  }
  if (source.seconds_until_full)
    add("seconds_until_full", "While the backlog grows: when the log will be full.",
        *source.seconds_until_full);
  add("received_events_total", "Events made durable in the log.", source.received);
  add("delivered_rows_total", "Rows that Zerobus has acknowledged.", counters.rows_delivered);
  add("delivered_bytes_total", "The size of those rows.", counters.row_bytes_delivered);
  add("missing_fields_total", "Columns that an event had no field for.", counters.missing_fields);
  add("unknown_fields_total", "Fields that had no column.", counters.unknown_fields);
  add("bad_values_total", "Values that became NULL under on_bad_value.", counters.bad_values);
  add("filtered_records_total", "Records that drop_when left out.", counters.filtered);
  add("left_out_records_total", "Records that on_change or window gave no row of their own.",
      counters.left_out);
  add("unreduced_records_total", "Records that were sent since there are more than max_series.",
      counters.unreduced);
  add("kept_age_seconds", "The age of the oldest delivered event that the log keeps; 0 with none.",
      MicrosAsSeconds(now_us - std::min(now_us, source.kept_since_us.value_or(now_us))));
  add("empty_events_total", "Events that had no record, and so gave no row.",
      counters.empty_events);
  for (const TableReport& table : source.tables) {
    const Labels labels = {{"source", source.name}, {"route", table.route}};
    metrics.Add("route_pending_events", "Events that one of a source's tables has not passed.",
                table.pending_events, labels);
    metrics.Add("route_delivered_rows_total", "Rows that this table has acknowledged.",
                table.rows_delivered, labels);
  }
  add("pending_events", "Events in the log that are not acknowledged.", source.backlog.events);
  add("pending_bytes", "Their size in the log.", source.backlog.bytes);
  add("pending_age_seconds", "The age of the oldest of them; 0 with none.",
      MicrosAsSeconds(now_us -
                      std::min(now_us, source.backlog.oldest_received_at_us.value_or(now_us))));
  add("room_bytes", "How much more the source may store.", source.room_bytes);
  add("dead_letters", "Events that could not become rows, and are kept.", source.dead_letters);
  add("most_events_are_bad", "1 while most of the latest events become dead letters.",
      source.mostly_bad.has_value());
  add("lost_events_total", "Events that are known to be lost.", source.lost_events);
  add("losses_of_unknown_size_total", "Losses of an unknown number of events.",
      source.losses_of_unknown_size);
  for (const PartitionReport& partition : source.lanes) {
    if (!partition.lag_events) continue;
    metrics.Add("hub_lag_events", "Events in the hub that are not yet in the log.",
                *partition.lag_events,
                {{"source", source.name}, {"partition", partition.lane.origin.partition}});
  }
}

void AddCountersOfKinds(const relay::Counters& counters, const SourceReport& source,
                        Metrics& metrics) {
  for (const relay::Counter& counter : counters) {
    relay::Counts counts = source.counters.CountsOf(counter);
    if (counter.label == nullptr) counts.try_emplace("", 0);
    for (const auto& [value, count] : counts) {
      Labels labels = {{"source", source.name}};
      if (counter.label != nullptr) labels.push_back({counter.label, value});
      metrics.Add(std::string(counter.name) + "_total", counter.help, count, std::move(labels));
    }
  }
}

void AddLinks(const Report& report, Metrics& metrics) {
  for (const LinkReport& link : report.links) {
    const Labels labels = {{"hop", link.hop.kind}, {"name", link.hop.name}};
    metrics.Add("link_sent_bytes_total", "Bytes sent on a hop, with headers.", link.bytes.sent,
                labels);
    metrics.Add("link_received_bytes_total", "Bytes received on it.", link.bytes.received, labels);
    if (!link.bytes_a_second) continue;
    metrics.Add("link_monthly_bytes", "Both, for 30 days at the last hour's rate.",
                *link.bytes_a_second * kSecondsInAMonth, labels);
  }
  for (const BudgetReport& budget : report.budgets) {
    const Labels labels = {{"target", budget.target}};
    metrics.Add("data_budget_bytes", "A target's data_budget.", budget.bytes, labels);
    metrics.Add("data_budget_spent_bytes", "What is spent of it.", budget.spent, labels);
  }
}

}  // namespace

std::string ToMetrics(const Report& report) {
  Metrics metrics;
  metrics.Add("build_info", "Always 1.", 1, {{"version", FOREBAY_VERSION}});
  metrics.Add("start_time_seconds", "When the relay started.",
              MicrosAsSeconds(report.started_at_us));
  metrics.Add("needs_attention", "1 when `forebay status` would exit 1.",
              !report.attention.empty());
  metrics.Add("all_is_well", "1 when there is no trouble and no warning.",
              report.verdict() == "ok");
  metrics.Add("needs_restart", "1 while a changed key waits for a restart.",
              !report.reload.needs_restart.empty());
  AddLinks(report, metrics);
  metrics.Add("log_size_bytes", "The size of the log's folder.", report.size_bytes);
  metrics.Add("log_max_size_bytes", "Its cap.", report.max_size_bytes);
  metrics.Add("volume_spare_bytes", "What the log may still use of its volume.",
              report.volume_spare_bytes);
  metrics.AddHop("log", "", report.log);
  metrics.AddHop("lakebase", "", report.lakebase);
  for (const SourceReport& source : report.sources) {
    AddSource(source, report.at_us, metrics);
    AddCountersOfKinds(report.counters_of_kinds, source, metrics);
  }
  return metrics.Text();
}

}  // namespace forebay::admin
