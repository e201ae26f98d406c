#pragma once

#include <string>

#include "config/config.h"

namespace forebay::rows {

// In backticks.
std::string SqlName(std::string_view name);
// The first `parts` of catalog.schema.table, quoted where need be.
std::string SqlPath(const std::string& table, std::size_t parts = 3);

std::string GrantSql(const config::Source& source);
// Databricks SQL that creates the source's table and lets its service principal write there.
std::string TableSql(const config::Source& source);

// A view of that table with one row for each record. Fails if the rows lack their identity.
Result<std::string> ViewSql(const config::Source& source);

}  // namespace forebay::rows
