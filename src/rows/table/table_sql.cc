#include "rows/table/table_sql.h"

#include <algorithm>

#include "base/text.h"
#include "rows/table/window_sql.h"

namespace forebay::rows {

std::string SqlName(std::string_view name) { return "`" + ReplaceAll(name, "`", "``") + "`"; }

std::string SqlPath(const std::string& table, std::size_t parts) {
  std::vector<std::string> names;
  for (const std::string_view name : Split(table, '.')) {
    if (names.size() < parts) names.push_back(IsWord(name) ? std::string(name) : SqlName(name));
  }
  return Join(names, ".");
}

std::vector<std::string> StatementsOf(std::string_view script) {
  std::vector<std::string> statements;
  std::string statement;
  char quote = '\0';
  for (std::size_t at = 0; at < script.size(); ++at) {
    if (quote == '\0' && script.substr(at).starts_with("--")) {
      at = std::min(script.find('\n', at), script.size()) - 1;
    } else if (quote == '\0' && script[at] == ';') {
      statements.emplace_back(Trim(statement));
      statement.clear();
    } else {
      const char c = statement.append(1, script[at]).back();
      if (quote == '\'' && c == '\\') statement.append(script.substr(++at, 1));
      if (c == quote || (quote == '\0' && (c == '\'' || c == '`'))) quote = c == quote ? '\0' : c;
    }
  }
  return statements;
}

std::string AddColumnsSql(const std::string& table, const std::vector<config::Column>& columns) {
  std::vector<std::string> added;
  added.reserve(columns.size());
  for (const config::Column& column : columns)
    added.push_back(SqlName(column.name) + " " + config::SqlType({.type = column.type}));
  return fmt::format("ALTER TABLE {} ADD COLUMNS ({})", SqlPath(table), Join(added, ", "));
}

std::string GrantSql(const config::Source& source) {
  return fmt::format(
      "GRANT USE CATALOG ON CATALOG {0} TO {3};\n"
      "GRANT USE SCHEMA ON SCHEMA {1} TO {3};\n"
      "GRANT SELECT, MODIFY ON TABLE {2} TO {3};\n",
      SqlPath(source.table, 1), SqlPath(source.table, 2), SqlPath(source.table),
      SqlName(source.target.client_id.get()));
}

std::string TableSql(const config::Source& source) {
  std::vector<std::string> columns;
  for (const config::Column& column : DeclaredColumns(source.rows)) {
    columns.push_back(fmt::format("  {} {}", SqlName(column.name), SqlType(column)));
  }
  const std::string table = SqlPath(source.table);
  std::string create = fmt::format("CREATE TABLE IF NOT EXISTS {} (\n{}\n) USING DELTA;\n", table,
                                   Join(columns, ",\n"));
  if (source.rows.takes_columns_from_table()) {
    create = fmt::format("-- This source takes its columns from {}, which must exist.\n", table);
    for (const std::string& column : columns)
      create += "-- It needs the column" + column.substr(1) + "\n";
  }
  if (source.rows.has_window())
    create +=
        "-- A late sample gives its window a further row. `forebay sql --view` merges them.\n";
  return create + "\n" + GrantSql(source);
}

Result<std::string> ViewSql(const config::Source& source) {
  if (source.rows.has_window()) return MergedViewSql(source);
  std::vector<std::string> identity;
  std::string order;
  for (const config::EnvelopeColumn& column : source.rows.envelope) {
    if (column.identity) identity.push_back(SqlName(column.column.name));
    if (column.fact == config::Fact::kIngestedAt) order = SqlName(column.column.name);
  }
  if (!source.rows.HasIdentity(source.kind->raw_columns)) {
    return Fail(Code::kInvalidArgument,
                "the rows of {} lack some identity columns, so copies cannot be told; add "
                "columns = {{ identity = true }}",
                source.full_name());
  }
  std::vector<std::string> names;
  for (const config::Column& column : DeclaredColumns(source.rows)) {
    names.push_back(SqlName(column.name));
  }
  return fmt::format(
      "CREATE OR REPLACE VIEW {0}_distinct AS\n"
      "SELECT\n  {1}\n"
      "FROM (\n"
      "  SELECT *, row_number() OVER (\n"
      "    PARTITION BY {2}\n"
      "    ORDER BY {3}) AS forebay_copy\n"
      "  FROM {0}\n"
      ") AS numbered\n"
      "WHERE forebay_copy = 1 OR {4} IS NULL;\n",
      SqlPath(source.table),
      source.rows.takes_columns_from_table() ? "* EXCEPT (forebay_copy)" : Join(names, ",\n  "),
      Join(identity, ", "), order.empty() ? identity.front() : order, identity.front());
}

}  // namespace forebay::rows
