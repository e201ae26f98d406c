#include "cli/fleet_status.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "remote/order.h"
#include "rows/table/table_sql.h"

namespace forebay::cli {
namespace {

constexpr std::array<std::string_view, 7> kStatesWorstFirst = {
    "silent", "attention", "stuck", "filling", "stopped", "warning", "ok"};

auto RankOf(std::string_view state) {
  return std::ranges::find(kStatesWorstFirst, state) - kStatesWorstFirst.begin();
}

// What a gateway has sent may be anything.
std::int64_t CountIn(const AnswerRow& row, const std::string& column) {
  constexpr std::int64_t kMost = std::int64_t{1} << 42;
  return std::clamp(ParseNumber(CellOf(row, column)).value_or(0), -kMost, kMost);
}

std::string StateOf(const AnswerRow& row) {
  const std::string verdict = CellOf(row, "verdict");
  if (CellOf(row, "silent") != "false") return "silent";
  if (verdict != "ok" && verdict != "warning") return "attention";
  if (CellOf(row, "stuck") == "true") return "stuck";
  if (CellOf(row, "about_to_fill") == "true") return "filling";
  return CellOf(row, "state") == "stopped" ? "stopped" : verdict;
}

void AddSourceRow(const AnswerRow& row, GatewayStatus& gateway) {
  const auto add_reason = [&](const std::string& reason) {
    if (!reason.empty() && std::ranges::count(gateway.reasons, reason) == 0)
      gateway.reasons.push_back(reason);
  };
  if (RankOf(StateOf(row)) < RankOf(gateway.state)) gateway.state = StateOf(row);
  gateway.pending_events += CountIn(row, "pending_events");
  gateway.dead_letters += CountIn(row, "dead_letters");
  add_reason(CellOf(row, "cause"));
  if (const std::string reason = CellOf(row, "dead_letter_reason"); !reason.empty())
    add_reason(fmt::format("dead letters of {}: {}", CellOf(row, "source_name"), reason));
  add_reason(CellOf(row, "warnings"));
}

GatewayStatus GatewayOf(const AnswerRow& row, const std::map<std::string, std::int64_t>& pushes) {
  GatewayStatus gateway{.name = CellOf(row, "gateway_name"),
                        .state = "ok",
                        .age_s = CountIn(row, "age_seconds"),
                        .release = CellOf(row, "version"),
                        .config_version = ParseNumber(CellOf(row, "config_version")),
                        .on_trial = CellOf(row, "config_on_trial") == "true",
                        .failed_version = ParseNumber(CellOf(row, "failed_config_version"))};
  const std::string groups = CellOf(row, "gateway_groups");
  for (const std::string_view group : Split(groups, ',')) {
    if (!group.empty()) gateway.groups.emplace_back(group);
  }
  std::int64_t wanted = 0;
  for (const std::string& address : remote::AddressesOf(gateway.name, gateway.groups)) {
    if (wanted == 0 && pushes.contains(address)) wanted = pushes.at(address);
  }
  if (gateway.config_version && gateway.config_version != wanted) gateway.wanted_version = wanted;
  return gateway;
}

}  // namespace

std::string CellOf(const AnswerRow& row, const std::string& column) {
  const auto found = row.find(column);
  return found == row.end() ? "" : found->second;
}

std::string StatusQuery(const std::string& heartbeat_table) {
  return fmt::format(
      "SELECT gateway_name, source_name, unix_timestamp() - unix_timestamp(reported_at) AS "
      "age_seconds,\n  version, verdict, warnings, state, cause, pending_events, dead_letters, "
      "dead_letter_reason,\n  silent, stuck, about_to_fill, gateway_groups, config_version, "
      "config_on_trial, failed_config_version\nFROM {} ORDER BY gateway_name, source_name",
      rows::SqlPath(heartbeat_table + "_status"));
}

std::vector<GatewayStatus> SummariseGateways(const std::vector<AnswerRow>& rows,
                                             const std::map<std::string, std::int64_t>& pushes) {
  std::vector<GatewayStatus> gateways;
  for (const AnswerRow& row : rows) {
    if (gateways.empty() || gateways.back().name != CellOf(row, "gateway_name"))
      gateways.push_back(GatewayOf(row, pushes));
    AddSourceRow(row, gateways.back());
  }
  std::ranges::stable_sort(gateways, {}, [](const GatewayStatus& gateway) {
    return std::tuple(RankOf(gateway.state), !gateway.wanted_version, -gateway.pending_events);
  });
  return gateways;
}

}  // namespace forebay::cli
