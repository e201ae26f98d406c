// Turns Arrow's IPC messages into the JSON records that mean the same.
#pragma once

#include "emulator/workspace.h"

namespace forebay::emulator {

// Fails unless `header` is a schema with exactly the table's columns, types and nullability.
Status CheckArrowSchema(const std::vector<Field>& columns, std::string_view header);

Result<std::vector<std::string>> ArrowToJson(const std::vector<Field>& columns,
                                             std::string_view header, std::string_view body);

}  // namespace forebay::emulator
