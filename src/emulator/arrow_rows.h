// Turns Arrow's IPC messages into the JSON records that mean the same.
#pragma once

#include "emulator/workspace.h"

namespace forebay::emulator {

// The columns that the schema in `header` names. It must have them in the table's order, with the
// table's types and nullability, and may leave out those that can be NULL. The message of a
// mismatch begins with the service's name for the cause, and a colon.
Result<std::vector<Field>> ColumnsOfArrowSchema(const std::vector<Field>& table,
                                                std::string_view header);

Result<std::vector<std::string>> ArrowToJson(const std::vector<Field>& columns,
                                             std::string_view header, std::string_view body);

}  // namespace forebay::emulator
