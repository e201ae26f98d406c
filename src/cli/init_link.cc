#include "cli/init_link.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::cli {
namespace {

constexpr std::int64_t kMegabyte = 1'000'000;
constexpr std::int64_t kDaysInAMonth = 30;
constexpr const char* kHourly = R"(at_least_every = "1h")";

// A column of the key that is really a reading would hide a return to an earlier value. A name
// among the values only makes more rows go. So only a column that is surely a name goes into the
// key.
bool SurelyNamesASeries(const config::Column& column) {
  static const std::set<std::string> things = {
      "asset", "channel", "client", "device", "filepath", "machine", "measurement",
      "meter", "metric",  "node",   "point",  "sender",   "sensor",  "signal",
      "site",  "station", "tag",    "topic",  "user"};
  using Type = config::ColumnType::Kind;
  std::string name = ReplaceAll(Lower(column.name), "_", "");
  // A number such as `meter` may be its reading.
  const bool may_be_a_name = column.type.kind == Type::kString ||
                             (name.ends_with("id") && (column.type.kind == Type::kInt ||
                                                       column.type.kind == Type::kBigInt));
  for (const std::string_view ending : {"id", "name"}) {
    if (name.ends_with(ending) && name != ending) name.resize(name.size() - ending.size());
  }
  return may_be_a_name && things.contains(name);
}

bool IsDaily(const std::string& allowance) { return Lower(allowance).ends_with("day"); }

std::optional<std::int64_t> BytesInAMonth(const std::string& allowance) {
  const std::string_view size = Trim(Split(allowance, '/').front());
  const std::optional<std::int64_t> bytes = ParseSize(size);
  // "50" may mean megabytes, and "50Mb" megabits.
  if (!bytes || *bytes < kMegabyte / 10 || size.ends_with("Mb") || size.ends_with("Gb"))
    return std::nullopt;
  if (IsDaily(allowance)) return std::min(*bytes, kMegabyte << 30) * kDaysInAMonth;
  return size == allowance || Lower(allowance).ends_with("month") ? bytes : std::nullopt;
}

}  // namespace

std::string ListOf(std::vector<std::string> names) {
  std::ranges::transform(names, names.begin(), sources::Quoted);
  return "[" + Join(names, ", ") + "]";
}

LinkPlan PlanLink(const sources::Answers& answers) {
  LinkPlan plan{answers.Of("allowance"), 30s, 10min, 10min};
  const std::optional<std::int64_t> bytes = BytesInAMonth(plan.data_budget);
  if (!bytes) return plan;
  // A budget may be overspent by a tenth, and the machine has traffic of its own.
  const bool is_daily = IsDaily(plan.data_budget);
  const std::int64_t budget = *bytes / (is_daily ? kDaysInAMonth : 1) / 8 * 7;
  plan.data_budget = (budget >= 7 * kMegabyte ? fmt::format("{}MB/", budget / kMegabyte)
                                              : fmt::format("{}kB/", budget / 1000)) +
                     (is_daily ? "day" : "month");
  if (*bytes <= std::int64_t{1} << 30) plan = {plan.data_budget, 2min, 30min, 1h, true};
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
    // Text about an event, such as who sent it, may be all that tells two machines apart.
    if (!column.identity && column.fact == config::Fact::kOfKind &&
        column.column.type.kind == config::ColumnType::Kind::kString)
      (SurelyNamesASeries(column.column) ? key : values).push_back(column.column.name);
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
