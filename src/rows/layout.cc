#include "rows/layout.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {

Result<Layout> LayOut(const config::RowShape& shape, const std::vector<config::Column>& table) {
  const std::vector<config::Column> declared = config::DeclaredColumns(shape);
  if (!shape.takes_columns_from_table()) return Layout{Slot(declared), shape.schema.size()};

  // Those that the config names move to the end; the rest are the body's.
  std::vector<config::Column> columns = table;
  for (const config::Column& wanted : declared) {
    const auto found = std::ranges::find_if(
        columns, [&](const auto& column) { return EqualIgnoringCase(column.name, wanted.name); });
    if (found == columns.end()) {
      return Fail(Code::kFailedPrecondition, "the table lacks a column; ADD COLUMN {} {}",
                  wanted.name, SqlType(wanted));
    }
    std::rotate(found, found + 1, columns.end());
  }
  for (const config::Column& column : columns) {
    if (column.unsupported) {
      return Fail(Code::kFailedPrecondition,
                  "column {} has a name or type that Zerobus does not take; give the source a "
                  "schema that leaves it out",
                  Printable(column.name));
    }
    if (shape.record_type != config::RecordType::kProtobuf) continue;
    if (const Status fits = CheckFitsProtobuf(column); !fits.ok()) {
      return Fail(Code::kFailedPrecondition, "column {}: {}", column.name, Message(fits));
    }
  }
  return Layout{Slot(columns), columns.size() - declared.size()};
}

}  // namespace forebay::rows
