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

}  // namespace

Result<const Value*> TakeStep(const Value& from, const config::PathStep& step) {
  if (step.kind == Step::kIndex)
    return from.kind == Value::Kind::kArray ? ElementAt(from, step.index) : nullptr;
  const Value* found = nullptr;
  if (from.kind != Value::Kind::kObject) return found;
  for (const Value* member = from.first_child(); member != from.next(); member = member->next()) {
    if (step.kind == Step::kName ? member->key != step.name
                                 : !EqualIgnoringCase(member->key, step.name))
      continue;
    if (found != nullptr) return Invalid("the event gives it twice");
    found = member;
  }
  return found;
}

Status Walk(const Value& from, std::span<const config::PathStep> steps, formats::NestedJson& json,
            std::vector<const Value*>& found) {
  const Value* at = &from;
  for (; !steps.empty() && at != nullptr; steps = steps.subspan(1)) {
    ASSIGN_OR_RETURN(at, json.Unwrap(at));
    if (steps.front().kind != Step::kEach) {
      ASSIGN_OR_RETURN(at, TakeStep(*at, steps.front()));
      continue;
    }
    for (const Value* child = at->first_child(); child != at->next(); child = child->next())
      RETURN_IF_ERROR(Walk(*child, steps.subspan(1), json, found));
    return Ok();
  }
  if (at != nullptr) found.push_back(at);
  return Ok();
}

}  // namespace forebay::rows
