#include "rows/route/condition.h"

#include <algorithm>

namespace forebay::rows {

Conditions::Conditions(const config::Routing& routing) : routing_(routing) {
  if (routing.drop_when) drop_.emplace(Compile(*routing.drop_when));
  for (const config::Routing::Route& route : routing.routes) routes_.push_back(Compile(route.when));
}

Conditions::Condition Conditions::Compile(const config::Comparisons& entries) {
  Condition condition;
  for (const config::Comparison& entry : entries) {
    Test& test = (entry.path ? condition.of_paths : condition.of_facts)
                     .emplace_back(Test{entry, Matcher(entry)});
    if (!entry.path) continue;
    const auto is_same = [&entry](const Subject& subject) {
      return subject.entry.path == entry.path && subject.entry.more_paths == entry.more_paths &&
             subject.entry.rules.decimal_comma == entry.rules.decimal_comma;
    };
    test.subject = std::ranges::find_if(subjects_, is_same) - subjects_.begin();
    if (test.subject == subjects_.size())
      subjects_.push_back({entry, {*entry.path, entry.more_paths, routing_.splitting.records}});
  }
  return condition;
}

bool Conditions::FactMatches(Test& test, Facts& facts) {
  const Scalar value = facts.Get(test.entry.fact).value_or(Scalar());
  if (std::holds_alternative<std::monostate>(value)) return false;
  const auto* number = std::get_if<std::int64_t>(&value);
  if (number != nullptr && !test.entry.typed.empty()) return test.matcher.AcceptsTyped(*number);
  const std::string digits = number != nullptr ? std::to_string(*number) : "";
  Operand operand(Value::Field(number != nullptr ? digits : std::get<std::string_view>(value)));
  return test.matcher.Accepts(operand);
}

bool Conditions::PathMatches(Test& test) {
  Subject& subject = subjects_[test.subject];
  const std::span<const Value* const> found = subject.lookup.found();
  if (!subject.readable || found.empty()) return false;
  const auto operand_of = [&test](const Value* value) {
    if (value->meaning == Value::Meaning::kElement) value = OwnTextOf(*value);
    return Operand(value == nullptr ? Value() : *value, test.entry.rules.decimal_comma);
  };
  if (!subject.first) subject.first = operand_of(found.front());
  return test.matcher.Accepts(*subject.first) ||
         std::ranges::any_of(found.subspan(1), [&](const Value* value) {
           Operand later = operand_of(value);
           return test.matcher.Accepts(later);
         });
}

void Conditions::Open(Facts& facts) {
  const auto open = [&facts](Condition& condition) {
    condition.facts_hold = std::ranges::all_of(
        condition.of_facts, [&facts](Test& test) { return FactMatches(test, facts); });
  };
  if (drop_) open(*drop_);
  std::ranges::for_each(routes_, open);
}

template <typename Find>
Verdict Conditions::Decide(const Find& find) {
  ++tested_;
  const auto holds = [&](Condition& condition) {
    return condition.facts_hold && std::ranges::all_of(condition.of_paths, [&](Test& test) {
             Subject& subject = subjects_[test.subject];
             if (std::exchange(subject.found_in, tested_) != tested_) {
               subject.readable = find(subject.lookup).ok();
               subject.first.reset();
             }
             return PathMatches(test);
           });
  };
  if (drop_ && holds(*drop_)) return 0;
  Verdict verdict = 0;
  for (std::size_t i = 0; i < routes_.size(); ++i) {
    if (holds(routes_[i])) verdict |= relay::TableOfRoute(i);
  }
  return verdict == 0 ? relay::kOwnTable : verdict;
}

Verdict Conditions::OfEvent() {
  return Decide([](FieldLookup& /*lookup*/) { return Ok(); });
}

Verdict Conditions::OfRecord(Splitter& splitter, std::size_t record) {
  return Decide([&](FieldLookup& lookup) { return lookup.Find(splitter, record); });
}

Verdict Conditions::OfDocument(Splitter& splitter, const Value* document) {
  return Decide([&](FieldLookup& lookup) { return lookup.FindInDocument(splitter, document); });
}

void Conditions::FreeScratch() {
  for (Subject& subject : subjects_) subject.lookup.FreeScratch();
}

}  // namespace forebay::rows
