#include "rows/condition.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {
namespace {

// Whole numbers are compared as such, since a double would confuse large ids.
bool SameNumber(const config::Comparison::Wanted& wanted, std::string_view text) {
  const auto whole = ParseNumber(text);
  const auto wanted_whole = ParseNumber(wanted.text);
  return whole && wanted_whole ? whole == wanted_whole : ParseNumber<double>(text) == wanted.number;
}

bool IsWanted(const config::Comparison& entry, std::string_view text) {
  return std::ranges::any_of(entry.values, [&](const config::Comparison::Wanted& wanted) {
    if (entry.fact.matches != nullptr) return entry.fact.matches(wanted.text, text);
    return wanted.text == text || (wanted.number && SameNumber(wanted, text));
  });
}

bool FactMatches(const config::Comparison& entry, Facts& facts) {
  const Scalar value = facts.Get(entry.fact).value_or(Scalar());
  if (const auto* number = std::get_if<std::int64_t>(&value))
    return IsWanted(entry, entry.fact.column.type.kind == config::ColumnType::Kind::kBoolean
                               ? fmt::format("{}", *number != 0)
                               : std::to_string(*number));
  const auto* text = std::get_if<std::string_view>(&value);
  return text != nullptr && IsWanted(entry, *text);
}

}  // namespace

Condition::Condition(const config::Comparisons& entries,
                     const std::optional<config::JsonPath>& records)
    : entries_(entries) {
  for (const config::Comparison& entry : entries) {
    if (entry.path) paths_.push_back({entry, PathLookup(*entry.path, records)});
  }
}

bool Condition::PathTest::Matches() const {
  return std::ranges::any_of(lookup.found(), [this](const Value* value) {
    return !value->container() && value->kind != Value::Kind::kNull && IsWanted(entry, value->text);
  });
}

void Condition::Open(Facts& facts) {
  facts_hold_ = std::ranges::all_of(entries_, [&](const config::Comparison& entry) {
    return entry.path || FactMatches(entry, facts);
  });
}

bool Condition::Holds(Splitter& splitter, std::size_t record) {
  return facts_hold_ && std::ranges::all_of(paths_, [&](PathTest& test) {
           return test.lookup.Find(splitter, record).ok() && test.Matches();
         });
}

bool Condition::HoldsForDocument(Splitter& splitter, const Value* document) {
  return facts_hold_ && std::ranges::all_of(paths_, [&](PathTest& test) {
           return test.lookup.FindInDocument(splitter, document).ok() && test.Matches();
         });
}

}  // namespace forebay::rows
