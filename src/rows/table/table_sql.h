#pragma once

#include <string>

#include "config/config.h"

namespace forebay::rows {

// In backticks.
std::string SqlName(std::string_view name);
// The first `parts` of catalog.schema.table, quoted where need be.
std::string SqlPath(const std::string& table, std::size_t parts = 3);

// The statements of a script that this program has written, without their comments and semicolons.
std::vector<std::string> StatementsOf(std::string_view script);

// Every column may be NULL, since the rows that the table has already lack them.
std::string AddColumnsSql(const std::string& table, const std::vector<config::Column>& columns);
std::string GrantSql(const config::Source& source);
// Databricks SQL that creates the source's table and lets its service principal write there.
std::string TableSql(const config::Source& source);

// A view of that table with one row for each record. Rows that are older than the identity columns
// all stay in it. Fails if the config gives the rows no identity.
Result<std::string> ViewSql(const config::Source& source);

}  // namespace forebay::rows
