#include "emulator/workspace.h"

#include "emulator/hubs.h"

namespace forebay::emulator {

void Table::Commit(const Rows& rows) {
  constexpr std::int64_t kMostCounted = std::int64_t{1} << 30;
  file << rows.lines << std::flush;
  counters["rows"] += rows.count;
  counters["bytes"] += rows.bytes;
  ++counters["requests"];
  const std::int64_t now_ms = WallMillis();
  for (const std::int64_t enqueued_ms : rows.enqueued_ms)
    ++rows_by_latency_ms[std::clamp<std::int64_t>(now_ms - enqueued_ms, 0, 1000)];
  std::int64_t& distinct = counters["distinct_positions"];
  for (const auto& [partition, sequence] : rows.positions) {
    if (sequence < 0 || sequence > kMostCounted) continue;
    std::vector<bool>& flags = seen[partition];
    if (sequence >= std::ssize(flags)) flags.resize(2 * sequence + 1);
    if (!flags[sequence]) ++distinct;
    flags[sequence] = true;
  }
}

void Table::CountRefusal() {
  constexpr std::int64_t kMostInAMinute = 100;
  while (!recent_refusals.empty() && recent_refusals.front() <= Now() - 1min)
    recent_refusals.pop_front();
  recent_refusals.push_back(Now());
  ++counters["refusals"];
  std::int64_t& most = counters["most_refusals_in_a_minute"];
  most = std::max(most, std::ssize(recent_refusals));
  if (std::ssize(recent_refusals) > kMostInAMinute) blocked_until = Now() + 1min;
}

std::int64_t Table::LatencyMs(double quantile) const {
  double rows = 0;
  for (const auto& [ms, count] : rows_by_latency_ms) rows += static_cast<double>(count);
  rows *= quantile;
  for (const auto& [ms, count] : rows_by_latency_ms) {
    rows -= static_cast<double>(count);
    if (rows <= 0) return ms;
  }
  return 0;
}

const Token* Workspace::Bearer(const std::string& authorization) const {
  const std::string scheme = "Bearer ";
  if (!authorization.starts_with(scheme)) return nullptr;
  const auto found = tokens.find(authorization.substr(scheme.size()));
  return found != tokens.end() && Now() < found->second.expires_at ? &found->second : nullptr;
}

bool Workspace::MayWrite(const std::string& table) const {
  return grants.contains("use catalog on " + table.substr(0, table.find('.'))) &&
         grants.contains("use schema on " + table.substr(0, table.rfind('.'))) &&
         grants.contains("select on " + table) && grants.contains("modify on " + table);
}

}  // namespace forebay::emulator
