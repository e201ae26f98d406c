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

// Appends all that `steps` lead to. A step into a string goes into the JSON that the string holds.
Status Walk(const Value& from, std::span<const config::PathStep> steps, formats::NestedJson& json,
            std::vector<const Value*>& found);

}  // namespace forebay::rows
