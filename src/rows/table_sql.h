#pragma once

#include <string>

#include "config/config.h"

namespace forebay::rows {

// Databricks SQL that creates the source's table and lets its service principal write there.
std::string TableSql(const config::Source& source);

// A view of that table with one row for each event. Fails if the rows lack their identity.
Result<std::string> ViewSql(const config::Source& source);

}  // namespace forebay::rows
