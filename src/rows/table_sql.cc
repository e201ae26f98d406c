#include "rows/table_sql.h"

#include "base/text.h"

namespace forebay::rows {
namespace {

std::string Quoted(std::string_view name) { return "`" + ReplaceAll(name, "`", "``") + "`"; }

// The first `parts` of catalog.schema.table.
std::string Path(const std::string& table, std::size_t parts) {
  std::vector<std::string> names;
  for (const std::string_view name : Split(table, '.')) {
    if (names.size() < parts) names.push_back(IsWord(name) ? std::string(name) : Quoted(name));
  }
  return Join(names, ".");
}

}  // namespace

std::string TableSql(const config::Source& source) {
  std::vector<std::string> columns;
  columns.reserve(source.rows.envelope.size());
  for (const config::EnvelopeColumn& column : source.rows.envelope) {
    columns.push_back(fmt::format("  {} {}", Quoted(column.column.name), SqlType(column.column)));
  }
  return fmt::format(
      "CREATE TABLE IF NOT EXISTS {2} (\n{3}\n) USING DELTA;\n\n"
      "GRANT USE CATALOG ON CATALOG {0} TO {4};\n"
      "GRANT USE SCHEMA ON SCHEMA {1} TO {4};\n"
      "GRANT SELECT, MODIFY ON TABLE {2} TO {4};\n",
      Path(source.table, 1), Path(source.table, 2), Path(source.table, 3), Join(columns, ",\n"),
      Quoted(source.target.client_id));
}

}  // namespace forebay::rows
