#include "cli/commands.h"
#include "cli/output.h"
#include "rows/table_sql.h"

namespace forebay::cli {

Status PrintSql(const Common& common, const std::string& source, bool view) {
  ASSIGN_OR_RETURN(const config::Source found, LoadSource(common, source));
  if (!view) return Print(rows::TableSql(found));
  ASSIGN_OR_RETURN(const std::string sql, rows::ViewSql(found));
  return Print(sql);
}

}  // namespace forebay::cli
