#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "admin/report.h"
#include "base/clock.h"

namespace forebay::admin {
namespace {

using Json = nlohmann::ordered_json;

Json Time(std::optional<std::int64_t> micros) {
  return micros ? Json(FormatMicros(*micros)) : Json();
}
double Rounded(double number) { return std::round(number * 100) / 100; }
Json Maybe(std::optional<double> number) { return number ? Json(std::round(*number)) : Json(); }
Json Maybe(std::optional<std::int64_t> number) { return number ? Json(*number) : Json(); }

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

Json HopJson(const Hop& hop) {
  const Condition condition = hop.condition.value_or(Condition());
  const bool erred = !condition.last_error.ok();
  return {{"state", hop.state},
          {"since", hop.condition ? Time(condition.since_us) : Json()},
          {"part", hop.condition ? Json(condition.part.name) : Json()},
          {"kind", hop.condition ? Json(NameOf(condition.part.kind)) : Json()},
          {"last_error", erred ? Json(Message(condition.last_error)) : Json()},
          {"last_error_at", erred ? Time(condition.last_error_at_us) : Json()},
          {"advice", condition.state == State::kOk ? Json() : Json(Advice(condition))}};
}

Json BacklogJson(const storage::Backlog& backlog, std::optional<std::int64_t> lag_events) {
  return {{"lag_events", Maybe(lag_events)},
          {"pending_events", backlog.events},
          {"pending_bytes", backlog.bytes},
          {"oldest_received_at", Time(backlog.oldest_received_at_us)}};
}

Json LaneJson(const PartitionReport& partition) {
  const storage::Lane& lane = partition.lane;
  Json json = {{"partition", lane.origin.partition},
               {"lane", lane.id},
               {"durable", lane.durable.sequence},
               {"acked", lane.acked()},
               {"checkpointed", lane.checkpointed.sequence},
               {"truncated", lane.truncated.sequence},
               {"purpose", NameOf(lane.purpose)},
               {"state", NameOf(lane.state)}};
  json.update(BacklogJson(partition.backlog, partition.lag_events));
  return json;
}

Json BytesJson(const LinkReport& link) {
  return {
      {"sent_bytes", link.bytes.sent},
      {"received_bytes", link.bytes.received},
      {"bytes_a_month",
       link.bytes_a_second ? Json(std::llround(*link.bytes_a_second * kSecondsInAMonth)) : Json()}};
}

Json LinkJson(const LinkReport& link) {
  Json json = {{"hop", link.hop.kind}, {"name", link.hop.name}, {"local", link.hop.is_local}};
  json.update(BytesJson(link));
  return json;
}

Json BudgetJson(const BudgetReport& budget) {
  return {{"target", budget.target},
          {"bytes", budget.bytes},
          {"spent_bytes", budget.spent},
          {"renews_at", Time(budget.renews_at_us)},
          {"seconds_until_spent", Maybe(budget.seconds_until_spent)}};
}

Json ClientsJson(const relay::Clients& clients) {
  const auto about = [](const relay::Client& client, const Json& more) {
    const auto known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    Json json = {
        {"id", known(client.id)}, {"user", known(client.user)}, {"address", known(client.address)}};
    json.update(more);
    return json;
  };
  Json json = {{"connected", Json::array()}, {"refused", Json::array()}};
  for (const auto& [client, protocol, since_us] : clients.connected)
    json["connected"].push_back(about(client, {{"protocol", protocol}, {"since", Time(since_us)}}));
  for (const auto& [client, why, at_us, times] : clients.refused)
    json["refused"].push_back(
        about(client, {{"why", why}, {"last_at", Time(at_us)}, {"times", times}}));
  return json;
}

Json SourceJson(const SourceReport& source, const relay::Counters& counters_of_kinds) {
  Json json = {{"name", source.name},
               {"type", source.kind},
               {"table", source.table.empty() ? Json() : Json(source.table)},
               {"stranded", source.stranded},
               {"state", source.state},
               {"cause", source.cause.empty() ? Json() : Json(source.cause)},
               {"delivery_paused", source.delivery_paused},
               {"intake_paused", source.intake_paused},
               {"intake", HopJson(source.intake)},
               {"log", HopJson(source.log)},
               {"zerobus", HopJson(source.zerobus)}};
  json.update(BacklogJson(source.backlog, source.lag_events));
  json.update(
      {{"received_per_second", Rounded(source.received_per_second)},
       {"delivered_per_second", Rounded(source.delivered_per_second)},
       {"seconds_until_full", Maybe(source.seconds_until_full)},
       {"seconds_to_drain", Maybe(source.seconds_to_drain)},
       {"dead_letters", source.dead_letters},
       {"most_events_are_bad", source.mostly_bad.has_value()},
       {"carried_events", source.carried_events},
       {"loss_records", source.loss_records},
       {"lost_events", source.lost_events},
       {"losses_of_unknown_size", source.losses_of_unknown_size},
       {"missing_fields", source.counters.missing_fields},
       {"unknown_fields", source.counters.unknown_fields},
       {"bad_values", source.counters.bad_values},
       {"filtered_records", source.counters.filtered},
       {"left_out_records", source.counters.left_out},
       {"unreduced_records", source.counters.unreduced},
       {"kept_since", Time(source.kept_since_us)},
       {"empty_events", source.counters.empty_events},
       {"clients", source.counters.clients ? ClientsJson(*source.counters.clients) : Json()},
       {"own_table", nullptr},
       {"routes", Json::array()},
       {"reading", Json::array()},
       {"lanes", Json::array()}});
  for (const TableReport& table : source.tables) {
    Json& place = table.route.empty() ? json["own_table"]
                                      : json["routes"].emplace_back(Json{{"name", table.route}});
    place.update({{"table", table.table},
                  {"zerobus", HopJson(table.zerobus)},
                  {"pending_events", table.pending_events},
                  {"delivered_per_second", Rounded(table.delivered_per_second)},
                  {"delivered_rows", table.rows_delivered}});
  }
  for (const relay::Counter& counter : counters_of_kinds) {
    relay::Counts counts = source.counters.CountsOf(counter);
    json[counter.name] = counter.label == nullptr ? Json(counts[""]) : Json(counts);
  }
  for (const auto& [partition, end] : source.counters.hub_ends)
    json["reading"].push_back(partition);
  for (const PartitionReport& lane : source.lanes) json["lanes"].push_back(LaneJson(lane));
  return json;
}

}  // namespace

std::string_view NameOf(storage::Purpose purpose) {
  constexpr std::array kNames = {"intake", "replay", "import", "retry", "refetch"};
  return kNames.at(static_cast<std::size_t>(purpose));
}

std::string_view NameOf(storage::LaneState state) {
  constexpr std::array kNames = {"open", "handed_over", "superseded", "retired"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string ToJson(const Report& report) {
  Json json = {{"running", report.running},
               {"version", FOREBAY_VERSION},
               {"at", Time(report.at_us)},
               {"started_at", report.running ? Time(report.started_at_us) : Json()},
               {"needs_attention", !report.attention.empty()},
               {"attention", report.attention},
               {"verdict", report.verdict()},
               {"warnings", report.warnings},
               {"needs_restart", report.reload.needs_restart},
               {"gateway_name", report.gateway_name.empty() ? Json() : Json(report.gateway_name)},
               {"log", HopJson(report.log)},
               {"lakebase", HopJson(report.lakebase)},
               {"sources", Json::array()},
               {"troubles", Json::array()},
               {"trouble_groups", Json::array()},
               {"uplink", report.running ? BytesJson(report.uplink) : Json()},
               {"links", Json::array()},
               {"data_budgets", Json::array()}};
  json["log"].update(
      {{"size_bytes", report.size_bytes},
       {"max_size_bytes", report.max_size_bytes},
       {"volume_spare_bytes", report.running ? Json(report.volume_spare_bytes) : Json()}});
  if (const std::optional<PushReport>& push = report.push) {
    json["push"] = {{"version", push->version == 0 ? Json() : Json(push->version)},
                    {"for", push->version == 0 ? Json() : Json(push->address)},
                    {"on_trial", push->on_trial},
                    {"failure", push->failure.empty() ? Json() : Json(push->failure)}};
  }
  for (const SourceReport& source : report.sources)
    json["sources"].push_back(SourceJson(source, report.counters_of_kinds));
  for (const Condition& trouble : report.troubles) {
    json["troubles"].push_back(HopJson({std::string(NameOf(trouble.state)), trouble}));
  }
  for (const TroubleGroup& group : report.trouble_groups) {
    json["trouble_groups"]
        .emplace_back(HopJson({std::string(NameOf(group.first.state)), group.first}))
        .update({{"title", group.title}, {"parts", group.parts}});
  }
  for (const LinkReport& link : report.links) json["links"].push_back(LinkJson(link));
  for (const BudgetReport& budget : report.budgets)
    json["data_budgets"].push_back(BudgetJson(budget));
  return Dump(json);
}

std::string ToJson(const std::vector<Moment>& history) {
  Json points = Json::array();
  for (const Moment& moment : history) {
    points.push_back({{"at", Time(moment.at_us)},
                      {"pending_events", moment.pending_events},
                      {"received_per_second", Rounded(moment.received_per_second)},
                      {"delivered_per_second", Rounded(moment.delivered_per_second)}});
  }
  return Dump(points);
}

}  // namespace forebay::admin
