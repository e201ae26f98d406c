// The keys that say what the values of a body mean.
#include <cmath>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

// `key` has one rule for all columns, or a table of rules by column. `read` gives the rule that
// a section has under a key.
template <typename Rule, typename Read>
void ReadByColumn(Section& section, const std::string& key, const RowShape& shape,
                  ByColumn<Rule>& rules, const Read& read) {
  const Node* node = section.Find(key);
  if (node == nullptr) return;
  rules.clear();
  const auto add = [&](Section& from, const std::string& name, const std::string& column) {
    if (!from.Has(name)) return;
    if (std::optional<Rule> rule = read(from, name)) rules.emplace(Lower(column), *std::move(rule));
  };
  if (node->kind != Node::Kind::kTable) return add(section, key, "");
  Section by_column = *section.Table(key);
  for (const Column& column : shape.schema) add(by_column, column.name, column.name);
  if (shape.schema.empty()) {
    for (const Node& member : by_column.members()) add(by_column, member.key, member.key);
  }
  by_column.RefuseOtherKeys();
}

std::optional<EpochUnit> ReadEpochUnit(Section& section, const std::string& key) {
  const auto index = section.Choose(
      key, {"s", "ms", "us", "ns", "seconds", "milliseconds", "microseconds", "nanoseconds"});
  return index ? std::optional(static_cast<EpochUnit>(*index % 4)) : std::nullopt;
}

std::optional<TimePattern> ReadTimeFormat(Section& section, const std::string& key) {
  const std::optional<std::string> text = section.Require(key);
  if (!text) return std::nullopt;
  const Result<TimePattern> pattern = TimePattern::Parse(*text);
  if (pattern.ok()) return *pattern;
  section.Mistake(key, Message(pattern.status()));
  return std::nullopt;
}

std::optional<std::vector<Wanted>> ReadNullValues(Section& section, const std::string& key) {
  std::vector<Wanted> values = ReadWanted(section, *section.Find(key));
  for (Wanted& value : values) {
    value.number = ParseNumber<double>(value.text);
    if (value.number && !std::isfinite(*value.number)) value.number.reset();
  }
  return values;
}

}  // namespace

std::vector<Wanted> ReadWanted(Section& section, const Node& node) {
  std::vector<Wanted> values;
  for (const Node& item : node.kind == Node::Kind::kArray ? node.children : std::vector{node}) {
    if (item.kind == Node::Kind::kInteger || item.kind == Node::Kind::kReal) {
      values.push_back({item.text, ParseNumber<double>(item.text)});
    } else if (item.kind == Node::Kind::kOther && !item.text.empty()) {
      values.push_back({item.text});
    } else if (const auto text = section.Text(item)) {
      values.push_back({*text});
    }
  }
  return values;
}

void ReadValueRules(Section& section, RowShape& shape) {
  ValueRules& rules = shape.values;
  ReadByColumn(section, "epoch_unit", shape, rules.epoch_units, ReadEpochUnit);
  ReadByColumn(section, "time_format", shape, rules.time_formats, ReadTimeFormat);
  ReadByColumn(section, "null_values", shape, rules.null_values, ReadNullValues);
  std::string zone_name;
  section.Read("time_zone", zone_name);
  if (const auto zone = TimeZone::Find(zone_name); zone.ok()) {
    rules.zone = *zone;
    rules.zone_name = zone_name;
  } else if (!zone_name.empty()) {
    section.Mistake("time_zone", Message(zone.status()));
  }
  if (const auto order = section.Choose("date_order", {"mdy", "dmy"}))
    rules.date_order = static_cast<DateOrder>(*order);
  section.Read("decimal_mark", {".", ","}, rules.decimal_comma);
  section.Read("binary_encoding", {"base64", "hex"}, rules.hex_binary);
  section.Read("on_bad_value", {"bad_event", "null"}, rules.on_bad_value);
}

}  // namespace forebay::config
