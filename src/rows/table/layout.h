// A source's shape, fitted to its table.
#pragma once

#include <cstddef>
#include <vector>

#include "config/row_shape.h"
#include "rows/write/record_writer.h"

namespace forebay::rows {

// The row's columns are those that a record fills by name, then one for each of the shape's fields,
// then one for each of its envelope, then any rescue column.
struct Layout {
  Slot row;
  std::size_t body_columns = 0;
  std::vector<config::Column> table;  // for Arrow: the table's columns that are sent, in its order
};

// `table` may be empty, unless the shape needs it. A failure says what to fix.
Result<Layout> LayOut(const config::RowShape& shape, const std::vector<config::Column>& table);

}  // namespace forebay::rows
