// `forebay sql --apply`. It creates what is missing, and changes a table only by adding columns.
#include <algorithm>
#include <set>

#include "app/registry.h"
#include "auth/operator_token.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/sign_in.h"
#include "heartbeat/sql.h"
#include "remote/volume.h"
#include "rows/table/table_fit.h"
#include "rows/table/table_sql.h"
#include "zerobus/table_definition.h"
#include "zerobus/warehouse.h"

namespace forebay::cli {
namespace {

// A table, with all the sources and routes that write to it.
struct WantedTable {
  std::vector<config::Source> writers;
  config::Source merged;  // the first of them, with the columns of all as its schema
  std::string views;      // as a script

  const std::string& name() const { return merged.table; }
};

void AddWriter(const config::Source& to, std::vector<WantedTable>& tables) {
  auto table = std::ranges::find(tables, to.table, &WantedTable::name);
  if (table == tables.end()) table = tables.insert(table, {.merged = to});
  table->writers.push_back(to);
  if (table->writers.size() == 1) return;
  config::RowShape& all = table->merged.rows;
  const std::vector<config::Column> known = DeclaredColumns(all);
  for (const config::Column& column : DeclaredColumns(to.rows)) {
    if (FindColumn(known, column.name) == nullptr)
      all.envelope.push_back({.column = {column.name, column.type}});
  }
}

// One view removes the copies of all the writers, so they must tell their rows apart alike.
std::string DistinctViewOf(const WantedTable& table) {
  const auto identity_of = [](const config::Source& to) {
    std::set<std::string> names;
    for (const config::EnvelopeColumn& column : to.rows.envelope) {
      if (column.identity) names.insert(column.column.name);
    }
    return names;
  };
  for (const config::Source& to : table.writers) {
    // Two routes of a source may each make a different row of one record.
    const bool shares_a_source =
        std::ranges::count(table.writers, to.name, &config::Source::name) > 1;
    if (shares_a_source || identity_of(to) != identity_of(table.merged)) return "";
    if ((to.rows.has_window() || table.merged.rows.has_window()) &&
        rows::ViewSql(to) != rows::ViewSql(table.writers.front()))
      return "";
  }
  return rows::ViewSql(table.merged.rows.has_window() ? table.writers.front() : table.merged)
      .value_or("");
}

// Its script begins with the table, and goes on with grants and views.
Result<WantedTable> HeartbeatTable(const config::Config& config) {
  const std::string script = heartbeat::FleetSql(config, app::ReplayableKinds());
  const std::string create = rows::StatementsOf(script).front();
  const std::size_t begin = create.find('(') + 1;
  ASSIGN_OR_RETURN(
      const config::Column row,
      config::ParseColumnType("struct<" + create.substr(begin, create.rfind(')') - begin) + ">"));
  config::Source to = heartbeat::HeartbeatDestination(config.gateway);
  to.rows.schema = row.type.children;
  return WantedTable{{to}, to, script};
}

bool CoversFleet(const config::Config& config, const SqlArguments& arguments) {
  return arguments.fleet || (arguments.source.empty() && config.gateway.has_target() &&
                             auth::IsOperatorsWorkspace(config.gateway.target.workspace_url));
}

Result<std::vector<WantedTable>> WantedTables(const config::Config& config,
                                              const SqlArguments& arguments) {
  std::vector<WantedTable> tables;
  if (!arguments.fleet) {
    ASSIGN_OR_RETURN(const auto chosen, TablesOfSql(config, arguments));
    ASSIGN_OR_RETURN(const auto all,
                     arguments.table.empty() ? ChooseTables(config.sources, "") : chosen);
    for (const config::Source& to : all) {
      const auto shares_its_table = [&to](const config::Source& one) {
        return one.table == to.table && one.target.workspace_url == to.target.workspace_url;
      };
      if (std::ranges::any_of(chosen, shares_its_table) &&
          auth::IsOperatorsWorkspace(to.target.workspace_url))
        AddWriter(to, tables);
    }
    for (WantedTable& table : tables) table.views = DistinctViewOf(table);
  }
  if (!CoversFleet(config, arguments)) return tables;
  RETURN_IF_ERROR(FleetSqlOf(config).status());
  if (!config.gateway.heartbeat_table.empty()) {
    ASSIGN_OR_RETURN(tables.emplace_back(), HeartbeatTable(config));
  }
  for (const config::Source& to : heartbeat::OtherTablesOf(config.gateway))
    tables.push_back({{to}, to});
  return tables;
}

// What is to be done, from what the workspace has.
class SqlPlan {
 public:
  explicit SqlPlan(zerobus::Warehouse& warehouse) : warehouse_(warehouse) {}

  Status Add(const WantedTable& table) {
    ASSIGN_OR_RETURN(const std::optional<std::string> definition,
                     warehouse_.Describe(table.name()));
    const bool is_new = !definition;
    if (is_new && table.merged.rows.takes_columns_from_table()) {
      Report(table, "it does not exist, and the source takes its columns from there",
             "Create it, or give the source a schema: `forebay sql SOURCE --sample` proposes one.",
             true);
      return Ok();
    }
    RETURN_IF_ERROR(is_new ? Create(table) : Compare(table, *definition));
    for (const config::Source& to : table.writers) AddSteps(rows::GrantSql(to));
    if (table.views.empty() && table.merged.kind != nullptr)
      notes_ += fmt::format(
          "{} gets no view without copies, since its rows have no one identity.\n", table.name());
    for (const std::string& statement : rows::StatementsOf(table.views))
      RETURN_IF_ERROR(AddView(statement));
    return Ok();
  }

  Status AddVolume(const config::Gateway& gateway) {
    if (!gateway.is_controlled()) return Ok();
    RETURN_IF_ERROR(CreateSchemaOf(remote::VolumeOf(gateway.control_folder)));
    AddSteps(heartbeat::VolumeSql(gateway));
    return Ok();
  }

  Status Carry(const Common& common) {
    RETURN_IF_ERROR(Print(differences_));
    if (alters_ && !common.yes)
      RETURN_IF_ERROR(Confirm("The rows that are there get NULL in the new columns."));
    for (const auto& [statement, summary] : steps_) {
      const Status ran = warehouse_.Run(statement);
      if (!ran.ok()) return Fail(Code::kFailedPrecondition, "{}: {}", summary, Message(ran));
      Print(summary + "\n").IgnoreError();  // the rest must be done even if nobody reads this
    }
    RETURN_IF_ERROR(Print(notes_));
    if (!blocked_) return Print("The tables suit the config.\n");
    return Fail(Code::kFailedPrecondition,
                "Some rows cannot be delivered until the rest is changed as shown above.");
  }

 private:
  struct Step {
    std::string statement;
    std::string summary;
  };

  void Report(const WantedTable& table, const std::string& problem, const std::string& fix,
              bool blocks) {
    differences_ += fmt::format("{}: {}\n", table.name(), Printable(problem));
    for (const std::string_view line : Split(fix, '\n'))
      differences_ += fmt::format("    {}\n", Printable(line));
    blocked_ |= blocks;
  }

  void AddSteps(const std::string& script) {
    for (const std::string& statement : rows::StatementsOf(script)) {
      if (std::ranges::count(steps_, statement, &Step::statement) == 0)
        steps_.push_back({statement, statement});
    }
  }

  // `name` is that of a table or a volume.
  Status CreateSchemaOf(const std::string& name) {
    const std::string schema = name.substr(0, name.rfind('.'));
    const std::string create_schema = "CREATE SCHEMA IF NOT EXISTS " + rows::SqlPath(name, 2);
    ASSIGN_OR_RETURN(const bool has_schema, warehouse_.HasSchema(schema));
    if (!has_schema && std::ranges::count(steps_, create_schema, &Step::statement) == 0)
      steps_.push_back({create_schema, "CREATE SCHEMA " + schema});
    return Ok();
  }

  Status Create(const WantedTable& table) {
    RETURN_IF_ERROR(CreateSchemaOf(table.name()));
    steps_.push_back(
        {rows::StatementsOf(rows::TableSql(table.merged)).front(),
         fmt::format("CREATE TABLE {}, with {}", table.name(),
                     Counted(std::ssize(DeclaredColumns(table.merged.rows)), "column"))});
    ReportMisfits(table, DeclaredColumns(table.merged.rows));
    return Ok();
  }

  Status Compare(const WantedTable& table, const std::string& definition) {
    ASSIGN_OR_RETURN(std::vector<config::Column> columns, zerobus::ReadColumns(definition));
    std::vector<config::Column> added;
    for (const config::Column& column : DeclaredColumns(table.merged.rows)) {
      if (FindColumn(columns, column.name) != nullptr) continue;
      added.push_back({column.name, column.type});
      differences_ +=
          fmt::format("{}: + {} {}\n", table.name(), column.name, SqlType(added.back()));
    }
    if (!added.empty()) {
      steps_.push_back({rows::AddColumnsSql(table.name(), added),
                        fmt::format("ALTER TABLE {}, adding {}", table.name(),
                                    Counted(std::ssize(added), "column"))});
      alters_ = true;
    }
    columns.insert(columns.end(), added.begin(), added.end());
    ReportMisfits(table, columns);
    return Ok();
  }

  void ReportMisfits(const WantedTable& table, const std::vector<config::Column>& columns) {
    for (const config::Source& to : table.writers) {
      for (const rows::Misfit& misfit : rows::FindMisfits(to, columns))
        Report(table, misfit.problem, misfit.fix, misfit.fatal);
    }
  }

  // Replacing a view would drop the grants on it, and altering it keeps them.
  Status AddView(const std::string& statement) {
    constexpr std::string_view kCreate = "CREATE OR REPLACE VIEW ";
    if (!statement.starts_with(kCreate)) return Ok();
    const std::string rest = statement.substr(kCreate.size());
    const std::string name = ReplaceAll(rest.substr(0, rest.find(' ')), "`", "");
    ASSIGN_OR_RETURN(const std::optional<std::string> existing, warehouse_.Describe(name));
    const std::string verb = existing ? "ALTER VIEW " : "CREATE VIEW ";
    steps_.push_back({verb + rest, verb + name});
    return Ok();
  }

  zerobus::Warehouse& warehouse_;
  std::vector<Step> steps_;
  std::string differences_;
  std::string notes_;
  bool alters_ = false;
  bool blocked_ = false;
};

}  // namespace

Status ApplySql(const Common& common, const SqlArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Config config, LoadConfigOfSql(common, arguments));
  ASSIGN_OR_RETURN(const std::vector<WantedTable> tables, WantedTables(config, arguments));
  if (tables.empty())
    return Invalid("DATABRICKS_HOST names a workspace that has none of these tables");
  const config::Target& workspace = tables.front().merged.target;
  for (const WantedTable& table : tables) {
    for (const config::Source& to : table.writers) {
      if (to.target.workspace_url != workspace.workspace_url)
        return Invalid(
            "the tables are in several workspaces; name a source, or set DATABRICKS_HOST");
    }
  }
  ASSIGN_OR_RETURN(const std::string id, WarehouseId(arguments.warehouse));
  Progress progress("Waiting for the warehouse", 0);
  ASSIGN_OR_RETURN(const auto warehouse,
                   SignIn(common, workspace, id, [&] { progress.Say("it may be starting"); }));
  SqlPlan plan(*warehouse);
  for (const WantedTable& table : tables) RETURN_IF_ERROR(plan.Add(table));
  if (CoversFleet(config, arguments)) RETURN_IF_ERROR(plan.AddVolume(config.gateway));
  return plan.Carry(common);
}

}  // namespace forebay::cli
