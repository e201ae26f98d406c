// Where a table gives a column another type than the config does, values are converted to the
// table's type. So every record type gives the table the same rows.
#pragma once

#include <vector>

#include "config/column_type.h"

namespace forebay::rows {

// The table must be changed before it can take the rows.
template <typename... Args>
Status MustAlterTable(fmt::format_string<Args...> format, Args&&... args) {
  return Fail(Code::kFailedPrecondition, format, std::forward<Args>(args)...);
}

// True if what is declared as one kind can go into a column of the other with its meaning intact.
bool Converts(config::ColumnType::Kind declared, config::ColumnType::Kind in_table);
// The same for all that is inside the two. Fields that only one of two structs has are ignored.
bool Converts(const config::ColumnType& declared, const config::ColumnType& in_table);

// Gives each of `columns` the table's type, as far as it converts. With `rescued`, a column that
// may be NULL keeps a wider type, since Zerobus will catch the values that do not fit.
void TakeTableTypes(std::vector<config::Column>& columns, const std::vector<config::Column>& table,
                    bool rescued);

}  // namespace forebay::rows
