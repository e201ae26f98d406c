#include "rows/route/condition.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {

std::optional<std::int64_t> Conditions::Operand::whole() {
  if (!whole_) whole_.emplace(ParseNumber(text_));
  return *whole_;
}

std::optional<double> Conditions::Operand::real() {
  if (!real_) real_.emplace(ParseNumber<double>(text_));
  return *real_;
}

bool Conditions::Test::Accepts(Operand& value) {
  if (entry.fact.matches != nullptr) {
    return std::ranges::any_of(
        wanted, [&](const Operand& one) { return entry.fact.matches(one.text(), value.text()); });
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const std::optional<double>& number = entry.values[i].number;
    // Whole numbers are compared as such, since a double would confuse large ids.
    if (number && wanted[i].whole() && value.whole()) {
      if (wanted[i].whole() == value.whole()) return true;
    } else if (wanted[i].text() == value.text() || (number && value.real() == number)) {
      return true;
    }
  }
  return false;
}

Conditions::Conditions(const config::Routing& routing) {
  if (routing.drop_when) drop_.emplace(Compile(*routing.drop_when, routing.splitting.records));
  for (const config::Routing::Route& route : routing.routes)
    routes_.push_back(Compile(route.when, routing.splitting.records));
}

Conditions::Condition Conditions::Compile(const config::Comparisons& entries,
                                          const std::optional<config::JsonPath>& records) {
  Condition condition;
  for (const config::Comparison& entry : entries) {
    Test& test = (entry.path ? condition.of_paths : condition.of_facts).emplace_back(Test{entry});
    for (const config::Comparison::Wanted& value : entry.values)
      test.wanted.emplace_back(value.text);
    if (!entry.path) continue;
    while (test.subject < subjects_.size() && subjects_[test.subject].path != *entry.path)
      ++test.subject;
    if (test.subject == subjects_.size())
      subjects_.push_back({*entry.path, PathLookup(*entry.path, records)});
  }
  return condition;
}

bool Conditions::FactMatches(Test& test, Facts& facts) {
  const Scalar value = facts.Get(test.entry.fact).value_or(Scalar());
  std::string digits;
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    const bool boolean = test.entry.fact.column.type.kind == config::ColumnType::Kind::kBoolean;
    digits = boolean ? fmt::format("{}", *number != 0) : std::to_string(*number);
  }
  const auto* text = std::get_if<std::string_view>(&value);
  Operand operand(text != nullptr ? *text : digits);
  return !std::holds_alternative<std::monostate>(value) && test.Accepts(operand);
}

bool Conditions::PathMatches(Test& test) {
  Subject& subject = subjects_[test.subject];
  if (!subject.readable) return false;
  const std::vector<const Value*>& found = subject.lookup.found();
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i]->container() || found[i]->kind == Value::Kind::kNull) continue;
    if (i > 0) {
      if (Operand later(found[i]->text); test.Accepts(later)) return true;
    } else if (test.Accepts(subject.first ? *subject.first
                                          : subject.first.emplace(found[0]->text))) {
      return true;
    }
  }
  return false;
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
  return Decide([](PathLookup& /*lookup*/) { return Ok(); });
}

Verdict Conditions::OfRecord(Splitter& splitter, std::size_t record) {
  return Decide([&](PathLookup& lookup) { return lookup.Find(splitter, record); });
}

Verdict Conditions::OfDocument(Splitter& splitter, const Value* document) {
  return Decide([&](PathLookup& lookup) { return lookup.FindInDocument(splitter, document); });
}

void Conditions::FreeScratch() {
  for (Subject& subject : subjects_) subject.lookup.FreeScratch();
}

}  // namespace forebay::rows
