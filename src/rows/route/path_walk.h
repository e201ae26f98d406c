// Follows the steps of a path through values.
#pragma once

#include <span>
#include <vector>

#include "config/json_path.h"
#include "formats/nested_json.h"
#include "rows/value.h"

namespace forebay::rows {

// One step that is not a wildcard. Null if `from` has nothing there. Fails if it has two members of
// that name.
Result<const Value*> TakeStep(const Value& from, const config::PathStep& step);

// False if a wildcard cannot stand for anything in it. Many programs write an empty list as null.
inline bool IsList(const Value& value, const config::PathStep& wildcard) {
  return value.container() || value.kind == Value::Kind::kNull ||
         (value.meaning == Value::Meaning::kElement && !wildcard.dotted);
}

// Visits what a wildcard stands for. In markup, [*] stands for the elements of one name, however
// many there are, and .* for all that is inside an element.
template <typename Visit>
void ForEachItem(const Value& list, const config::PathStep& wildcard, const Visit& visit) {
  if (list.meaning == Value::Meaning::kElement && !wildcard.dotted) return visit(list);
  for (const Value* child = list.first_child(); child != list.next(); child = child->next()) {
    if (child->meaning == Value::Meaning::kRepeated) {
      ForEachItem(*child, wildcard, visit);
    } else {
      visit(*child);
    }
  }
}

// Appends all that `steps` lead to. A step into a string goes into the JSON that the string holds.
Status Walk(const Value& from, std::span<const config::PathStep> steps, formats::NestedJson& json,
            std::vector<const Value*>& found);

}  // namespace forebay::rows
