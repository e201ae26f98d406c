// The commands that only read the config.
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "rows/table_sql.h"

namespace forebay::cli {

Status CheckOffline(const Common& common) {
  const Result<config::Config> config = LoadConfig(common);
  if (common.json) {
    Json mistakes = Json::array();
    const std::string report = Message(config.status());
    for (const std::string_view line : Split(report, '\n')) {
      if (!line.empty()) mistakes.push_back(line);
    }
    RETURN_IF_ERROR(PrintJson({{"ok", config.ok()}, {"mistakes", mistakes}}));
  }
  if (common.json || !config.ok()) return config.status();

  std::vector<std::vector<std::string>> rows = {
      {"log",
       fmt::format("{}, up to {}", config->wal.path.string(), FormatBytes(config->wal.max_size))},
      {"checkpoints", config->lakebase ? "Lakebase, schema " + config->lakebase->schema
                                       : "in the log only; there is no [lakebase]"}};
  for (const config::Source& source : config->sources) {
    rows.push_back({"source " + source.name, "-> " + source.table});
  }
  RETURN_IF_ERROR(PrintTable(rows));
  return Print("The config is valid. Nothing was connected to.\n");
}

Status PrintSql(const Common& common, const std::string& source, bool view) {
  ASSIGN_OR_RETURN(const config::Source found, LoadSource(common, source));
  if (!view) return Print(rows::TableSql(found));
  ASSIGN_OR_RETURN(const std::string sql, rows::ViewSql(found));
  return Print(sql);
}

}  // namespace forebay::cli
