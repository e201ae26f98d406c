// What the heartbeats say of each gateway, as `fleet ls` shows it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace forebay::cli {

// A row of a warehouse's answer, without the columns that are NULL.
using AnswerRow = std::map<std::string, std::string>;
// Empty for NULL.
std::string CellOf(const AnswerRow& row, const std::string& column);

struct GatewayStatus {
  std::string name;
  std::string state;  // silent, attention, stuck, filling, stopped, warning or ok
  std::vector<std::string> reasons;
  std::int64_t age_s = 0;  // of its last heartbeat
  std::int64_t pending_events = 0;
  std::int64_t dead_letters = 0;
  std::string release;
  std::vector<std::string> groups;
  // That of its push; 0 for its own sources; nothing if it takes no pushes.
  std::optional<std::int64_t> config_version;
  bool on_trial = false;
  std::optional<std::int64_t> failed_version;
  // Set if that is not the one that it runs.
  std::optional<std::int64_t> wanted_version;

  bool needs_someone() const { return state != "ok" && state != "warning"; }
};

std::string StatusQuery(const std::string& heartbeat_table);
// `rows` answer that query. `pushes` has the version in force at each address. The worst comes
// first.
std::vector<GatewayStatus> SummariseGateways(const std::vector<AnswerRow>& rows,
                                             const std::map<std::string, std::int64_t>& pushes);

}  // namespace forebay::cli
