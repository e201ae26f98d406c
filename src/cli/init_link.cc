#include "cli/init_link.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::cli {
namespace {

constexpr std::int64_t kMegabyte = 1'000'000;
constexpr const char* kHourly = R"(at_least_every = "1h")";

// A column of the key that is really a reading would hide a return to an earlier value. A name
// among the values only makes more rows go. So only a column that is surely a name goes into the
// key.
bool SurelyNamesASeries(const config::Column& column) {
  static const std::set<std::string> things = {
      "asset", "channel", "device", "machine", "measurement", "meter", "metric", "node",
      "point", "sensor",  "signal", "site",    "station",     "tag",   "topic"};
  std::string name = ReplaceAll(Lower(column.name), "_", "");
  for (const std::string_view ending : {"id", "name"}) {
    if (name.ends_with(ending) && name != ending) name.resize(name.size() - ending.size());
  }
  return column.type.kind == config::ColumnType::Kind::kString && things.contains(name);
}

std::string ListOf(std::vector<std::string> names) {
  std::ranges::transform(names, names.begin(), sources::Quoted);
  return "[" + Join(names, ", ") + "]";
}

}  // namespace

LinkPlan PlanLink(const sources::Answers& answers) {
  LinkPlan plan{answers.Of("allowance"), 30s, 10min, 10min};
  const std::string_view size = Trim(Split(plan.data_budget, '/').front());
  const std::optional<std::int64_t> bytes = ParseSize(size);
  // "50" may mean megabytes, and "50Mb" megabits.
  if (!bytes || *bytes < kMegabyte / 10 || size.ends_with("Mb") || size.ends_with("Gb") ||
      (size != plan.data_budget && !Lower(plan.data_budget).ends_with("month")))
    return plan;
  // A budget may be overspent by a tenth, and the machine has traffic of its own.
  plan.data_budget = fmt::format("{}kB/month", *bytes / 8 * 7 / 1000);
  if (*bytes >= 8 * kMegabyte)
    plan.data_budget = fmt::format("{}MB/month", *bytes / 8 * 7 / kMegabyte);
  if (*bytes <= 1000 * kMegabyte) plan = {plan.data_budget, 2min, 30min, 1h, true};
  if (*bytes <= 200 * kMegabyte) plan = {plan.data_budget, 590s, 1h, 1h, true};
  // Each heartbeat then needs a token and a connection of its own.
  if (*bytes <= 100 * kMegabyte) plan.heartbeat_interval = 3h;
  if (*bytes <= 30 * kMegabyte) plan = {plan.data_budget, 1h, 6h, 1h, true};
  return plan;
}

std::string ProposeOnChange(const config::RowShape& shape) {
  if (!shape.typed()) return "";
  if (!shape.splitting.format->series.key.empty()) return fmt::format("{{ {} }}", kHourly);
  std::vector<std::string> key;
  std::vector<std::string> values;
  std::string time;
  for (const config::EnvelopeColumn& column : shape.envelope) {
    if (!column.identity && SurelyNamesASeries(column.column)) key.push_back(column.column.name);
  }
  for (const config::Column& column : shape.schema) {
    if (column.type.kind == config::ColumnType::Kind::kTimestamp && time.empty()) {
      time = ", time = " + sources::Quoted(column.name);
    } else {
      (SurelyNamesASeries(column) ? key : values).push_back(column.name);
    }
  }
  return values.empty() ? ""
                        : fmt::format("{{ key = {}, values = {}{}, {} }}", ListOf(key),
                                      ListOf(values), time, kHourly);
}

}  // namespace forebay::cli
