#include "rows/route/path_walk.h"

#include "base/text.h"

namespace forebay::rows {
namespace {

using Step = config::PathStep::Kind;

const Value* ElementAt(const Value& array, std::int64_t index) {
  if (index < 0) {
    for (const Value* item = array.first_child(); item != array.next(); item = item->next())
      ++index;
  }
  for (const Value* item = array.first_child(); item != array.next(); item = item->next()) {
    if (index-- == 0) return item;
  }
  return nullptr;
}

Result<const Value*> MemberNamed(const Value& object, std::string_view name, bool in_any_case) {
  const Value* found = nullptr;
  for (const Value* member = object.first_child(); member != object.next();
       member = member->next()) {
    if (in_any_case ? !EqualIgnoringCase(member->key, name) : member->key != name) continue;
    if (found != nullptr) return Invalid("the event gives it twice");
    found = member;
  }
  return found;
}

// A name in the very letter case goes before the others.
Result<const Value*> TakeName(const Value& from, std::string_view name, bool in_any_case) {
  if (from.kind != Value::Kind::kObject) return nullptr;
  Result<const Value*> exact = MemberNamed(from, name, /*in_any_case=*/false);
  return in_any_case && exact.ok() && *exact == nullptr ? MemberNamed(from, name, true) : exact;
}

Result<const Value*> TakeStepInMarkup(const Value& from, const config::PathStep& step) {
  if (step.kind == Step::kIndex) {
    if (from.meaning == Value::Meaning::kRepeated) return ElementAt(from, step.index);
    return step.index == 0 || step.index == -1 ? &from : nullptr;
  }
  if (from.meaning == Value::Meaning::kRepeated) return Invalid("the event gives it twice");
  if (!from.container()) return step.name == Value::kOwnText ? &from : nullptr;
  // Names are read without the prefixes of their namespaces.
  const std::string_view name = std::string_view(step.name).substr(step.name.find(':') + 1);
  ASSIGN_OR_RETURN(const Value* found, TakeName(from, name, step.kind == Step::kNameInAnyCase));
  if (found != nullptr || from.meaning != Value::Meaning::kRoot) return found;
  return TakeStepInMarkup(*from.first_child(), step);
}

}  // namespace

Result<const Value*> TakeStep(const Value& from, const config::PathStep& step) {
  if (from.is_markup()) return TakeStepInMarkup(from, step);
  if (step.kind != Step::kIndex)
    return TakeName(from, step.name, step.kind == Step::kNameInAnyCase);
  return from.kind == Value::Kind::kArray ? ElementAt(from, step.index) : nullptr;
}

Status Walk(const Value& from, std::span<const config::PathStep> steps, formats::NestedJson& json,
            std::vector<const Value*>& found) {
  const Value* at = &from;
  for (; !steps.empty() && at != nullptr; steps = steps.subspan(1)) {
    if (steps.front().name != Value::kOwnText) {
      ASSIGN_OR_RETURN(at, json.Unwrap(at));
    }
    if (steps.front().kind != Step::kEach) {
      ASSIGN_OR_RETURN(at, TakeStep(*at, steps.front()));
      continue;
    }
    Status walked;
    ForEachItem(*at, steps.front(), [&](const Value& item) {
      if (walked.ok()) walked = Walk(item, steps.subspan(1), json, found);
    });
    return walked;
  }
  if (at != nullptr) found.push_back(at);
  return Ok();
}

}  // namespace forebay::rows
