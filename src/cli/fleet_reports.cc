// `fleet ls`, `fleet results` and `fleet missing`. All text from a gateway is made printable.
#include "base/text.h"
#include "base/time_text.h"
#include "cli/fleet.h"
#include "cli/fleet_status.h"
#include "cli/selection.h"
#include "cli/sign_in.h"
#include "remote/post.h"
#include "rows/table/table_sql.h"

namespace forebay::cli {
namespace {

constexpr std::size_t kLongestCell = 160;

// The operator's config, and the warehouse of its workspace.
class FleetTables {
 public:
  Status Open(const Common& common, const FleetArguments& arguments) {
    ASSIGN_OR_RETURN(const config::Config config, LoadOperatorsConfig(common));
    gateway_ = config.gateway;
    if (gateway_.heartbeat_table.empty()) return Invalid("add a heartbeat_table to [gateway]");
    ASSIGN_OR_RETURN(const std::string id, WarehouseId(arguments.warehouse));
    ASSIGN_OR_RETURN(warehouse_, SignIn(common, gateway_.target, id,
                                        [this] { progress_->Say("it may be starting"); }));
    return Ok();
  }

  std::string TableName(const std::string& ending) const {
    return rows::SqlPath(gateway_.heartbeat_table + ending);
  }

  Result<std::vector<AnswerRow>> Query(const std::string& query, const AnswerRow& parameters = {}) {
    Result<std::vector<AnswerRow>> rows = warehouse_->Query(query, parameters);
    progress_.emplace(kWaiting, 0);  // clears its line
    const std::string why = Message(rows.status());
    if (why.find("_NOT_FOUND") == std::string::npos && why.find("UNRESOLVED_") == std::string::npos)
      return rows;
    return Fail(Code::kFailedPrecondition,
                "{}\n`forebay sql --fleet --apply` brings the tables and views up to date.", why);
  }

  Result<std::vector<GatewayStatus>> Gateways(bool with_pushes) {
    ASSIGN_OR_RETURN(const auto rows, Query(StatusQuery(gateway_.heartbeat_table)));
    std::map<std::string, std::int64_t> pushes;
    if (with_pushes && gateway_.is_controlled()) {
      remote::Volume volume(
          [this](net::HttpRequest request) { return warehouse_->Send(std::move(request)); });
      ASSIGN_OR_RETURN(pushes, remote::PushesInForce(volume, gateway_.control_folder));
    }
    std::vector<GatewayStatus> gateways = SummariseGateways(rows, pushes);
    for (GatewayStatus& gateway : gateways) {
      if (!gateway_.is_controlled()) gateway.wanted_version.reset();
      for (const std::string& address : remote::AddressesOf(gateway.name, gateway.groups))
        pushes.erase(address);
    }
    for (const auto& [address, version] : pushes)
      Warn(fmt::format("Push {} is for {}, but no such gateway has sent a heartbeat.", version,
                       address));
    return gateways;
  }

 private:
  static constexpr const char* kWaiting = "Waiting for the warehouse";

  config::Gateway gateway_;
  std::optional<Progress> progress_{std::in_place, kWaiting, 0};
  std::unique_ptr<zerobus::Warehouse> warehouse_;
};

// The exit status must tell of trouble even if nobody reads the output.
Status Finish(bool needs_someone, const Status& printed) {
  return needs_someone ? Status(Code::kFailedPrecondition, "") : printed;
}

std::string Shortened(const std::string& text) {
  const std::string_view start = CutText(Split(Trim(text), '\n').front(), kLongestCell);
  return std::string(start) + (start.size() < Trim(text).size() ? "..." : "");
}

Json NumberOrNull(std::optional<std::int64_t> number) { return number ? Json(*number) : Json(); }

// The warehouse gives every value as text.
Json JsonOfRow(const AnswerRow& row, const std::set<std::string>& numbers) {
  Json json = Json::object();
  for (const auto& [column, text] : row)
    json[column] = numbers.contains(column) ? NumberOrNull(ParseNumber(text)) : Json(text);
  return json;
}

std::string ConfigCell(const GatewayStatus& gateway) {
  const auto name = [](std::int64_t version) {
    return version == 0 ? std::string("own") : std::to_string(version);
  };
  if (!gateway.config_version) return "-";
  std::string text = name(*gateway.config_version) + (gateway.on_trial ? " (on trial)" : "");
  if (!gateway.wanted_version) return text;
  const bool has_failed =
      gateway.failed_version &&
      (*gateway.wanted_version == 0 || gateway.failed_version == gateway.wanted_version);
  return fmt::format("{}, {} {}", text, has_failed ? "FAILED" : "yet to take",
                     name(*gateway.wanted_version));
}

Status PrintGateways(const Common& common, const std::vector<GatewayStatus>& gateways) {
  std::vector<std::vector<std::string>> table = {
      {"GATEWAY", "STATE", "AGE", "BACKLOG", "VERSION", "CONFIG", "WHY"}};
  for (const GatewayStatus& gateway : gateways) {
    table.push_back(
        {gateway.name, gateway.state,
         (gateway.age_s < 0 ? "-" : "") + FormatSpan(std::abs(gateway.age_s) * kMicrosPerSecond),
         std::to_string(gateway.pending_events), gateway.release, ConfigCell(gateway),
         Shortened(Join(gateway.reasons, "; "))});
    if (!common.json) continue;
    RETURN_IF_ERROR(PrintJson({{"gateway", gateway.name},
                               {"state", gateway.state},
                               {"needs_attention", gateway.needs_someone()},
                               {"reasons", gateway.reasons},
                               {"age_seconds", gateway.age_s},
                               {"pending_events", gateway.pending_events},
                               {"dead_letters", gateway.dead_letters},
                               {"version", gateway.release},
                               {"groups", gateway.groups},
                               {"config_version", NumberOrNull(gateway.config_version)},
                               {"config_on_trial", gateway.on_trial},
                               {"failed_config_version", NumberOrNull(gateway.failed_version)},
                               {"yet_to_take", NumberOrNull(gateway.wanted_version)}}));
  }
  if (common.json) return Ok();
  RETURN_IF_ERROR(PrintTable(table));
  const auto behind = [](const GatewayStatus& one) { return one.wanted_version.has_value(); };
  return Print(
      fmt::format("\n{}. Needing someone: {}. Not on the config that is meant for them: {}.\n",
                  Counted(std::ssize(gateways), "gateway"),
                  std::ranges::count_if(gateways, &GatewayStatus::needs_someone),
                  std::ranges::count_if(gateways, behind)));
}

Result<std::vector<AnswerRow>> FetchResults(FleetTables& tables, const FleetArguments& arguments) {
  AnswerRow parameters;
  std::string condition = "order_id = CAST(:id AS BIGINT)";
  if (arguments.order_id) {
    parameters["id"] = std::to_string(*arguments.order_id);
  } else {
    ASSIGN_OR_RETURN(const auto since_us, ParseMoment("--since", arguments.since));
    parameters["since"] = std::to_string(since_us.value_or(0));
    condition = "reported_at >= timestamp_micros(CAST(:since AS BIGINT))";
  }
  if (!arguments.to.empty()) {
    parameters["gateway"] = Trim(arguments.to);
    condition += " AND lower(gateway_name) = lower(:gateway)";
  }
  // The whole answer of a warehouse may have 25 MiB.
  const int characters = arguments.order_id && !arguments.to.empty() ? 1 << 20 : 4000;
  return tables.Query(
      fmt::format(
          "SELECT gateway_name, unix_micros(reported_at) AS reported_at, order_id, order_for, "
          "order_text, outcome,\n  exit_status, left(output, {0}) AS output,\n  output_is_cut OR "
          "length(output) > {0} AS output_is_cut\nFROM (\n  SELECT *, row_number() OVER (PARTITION "
          "BY gateway_name, order_for, order_id\n    ORDER BY reported_at DESC, result_number "
          "DESC) "
          "AS age\n  FROM {1} WHERE {2}\n) AS ranked\nWHERE age = 1 ORDER BY order_id, "
          "gateway_name",
          characters, tables.TableName("_results"), condition),
      parameters);
}

// Adds a row for each gateway that the order is for, and that has said nothing of it.
Status AddThoseWaitedFor(FleetTables& tables, std::vector<AnswerRow>& results) {
  ASSIGN_OR_RETURN(const auto gateways, tables.Gateways(/*with_pushes=*/false));
  const AnswerRow first = results.front();
  // A more specific push may apply to a gateway, and `fleet ls` knows that.
  if (CellOf(first, "order_text").starts_with("push")) return Ok();
  for (const GatewayStatus& gateway : gateways) {
    const auto is_its_row = [&](const AnswerRow& row) {
      return CellOf(row, "gateway_name") == gateway.name;
    };
    if (!gateway.config_version || std::ranges::any_of(results, is_its_row) ||
        std::ranges::count(remote::AddressesOf(gateway.name, gateway.groups),
                           CellOf(first, "order_for")) == 0)
      continue;
    results.push_back({{"gateway_name", gateway.name},
                       {"order_id", CellOf(first, "order_id")},
                       {"order_text", CellOf(first, "order_text")},
                       {"outcome", "no answer yet"}});
  }
  return Ok();
}

std::string TimeIn(const AnswerRow& row, const std::string& column) {
  const auto at_us = ParseNumber(CellOf(row, column));
  return at_us ? FormatMicros(*at_us) : "";
}

// Of the output of `check`, the first failure. Otherwise all of it.
std::string LineToShow(const std::string& output) {
  const std::size_t failure = output.find("FAIL");
  return failure == std::string::npos ? output : output.substr(failure);
}

Status PrintOutputOf(const AnswerRow& result) {
  std::string text = Printable(fmt::format("{}: `{}`: {} {}", CellOf(result, "gateway_name"),
                                           CellOf(result, "order_text"), CellOf(result, "outcome"),
                                           TimeIn(result, "reported_at"))) +
                     "\n";
  // The indent keeps a gateway from passing its output off as another's result.
  const std::string output = CellOf(result, "output");
  for (const std::string_view line : Split(output, '\n')) {
    if (!line.empty()) text += "    " + Printable(line) + "\n";
  }
  if (CellOf(result, "output_is_cut") == "true")
    text += "  The output is cut short. With --to, this shows all that the gateway has sent.\n";
  return Print(text);
}

Status PrintResults(const Common& common, const std::vector<AnswerRow>& results, bool in_full) {
  std::vector<std::vector<std::string>> table = {
      {"ID", "GATEWAY", "AT", "ORDER", "OUTCOME", "OUTPUT"}};
  for (const AnswerRow& row : results) {
    if (common.json) {
      Json json = JsonOfRow(row, {"order_id", "exit_status"});
      if (row.contains("reported_at")) json["reported_at"] = TimeIn(row, "reported_at");
      json["output_is_cut"] = CellOf(row, "output_is_cut") == "true";
      RETURN_IF_ERROR(PrintJson(json));
    } else if (in_full) {
      RETURN_IF_ERROR(PrintOutputOf(row));
    }
    table.push_back({CellOf(row, "order_id"), CellOf(row, "gateway_name"),
                     TimeIn(row, "reported_at"), Shortened(CellOf(row, "order_text")),
                     CellOf(row, "outcome"), Shortened(LineToShow(CellOf(row, "output")))});
  }
  if (common.json || in_full) return Ok();
  return results.empty() ? Print("No gateway has reported a result in that time.\n")
                         : PrintTable(table);
}

// Each of `columns` is a heading and the name of the column under it.
Status PrintAnswer(const Common& common, const std::string& type,
                   const std::vector<AnswerRow>& rows,
                   const std::vector<std::pair<std::string, std::string>>& columns) {
  std::vector<std::vector<std::string>> table(1);
  for (const auto& [heading, column] : columns) table.front().push_back(heading);
  for (const AnswerRow& row : rows) {
    table.emplace_back();
    for (const auto& [heading, column] : columns) table.back().push_back(CellOf(row, column));
    if (!common.json) continue;
    Json json = {{"type", type}};
    json.update(JsonOfRow(row, {"delivered", "arrived", "missing", "records", "events"}));
    RETURN_IF_ERROR(PrintJson(json));
  }
  if (common.json || rows.empty()) return Ok();
  RETURN_IF_ERROR(PrintTable(table));
  return Print("\n");
}

Status PrintMissing(const Common& common, std::vector<AnswerRow> lanes,
                    const std::vector<AnswerRow>& losses) {
  const auto complete = static_cast<std::int64_t>(std::erase_if(
      lanes, [](const AnswerRow& row) { return CellOf(row, "verdict") == "complete"; }));
  RETURN_IF_ERROR(PrintAnswer(common, "lane", lanes,
                              {{"GATEWAY", "gateway_name"},
                               {"SOURCE", "source_name"},
                               {"PARTITION", "partition_id"},
                               {"TABLE", "table_name"},
                               {"VERDICT", "verdict"},
                               {"MISSING", "missing"},
                               {"DOUBT", "doubt"}}));
  RETURN_IF_ERROR(PrintAnswer(common, "loss", losses,
                              {{"GATEWAY", "gateway_name"},
                               {"SOURCE", "source_name"},
                               {"LOSS RECORDS", "records"},
                               {"EVENTS", "events"},
                               {"CAUSE", "cause"}}));
  if (common.json) return Ok();
  return Print(
      fmt::format("Lanes that are complete: {} of {}. Sources with a loss in that time: {}.\n",
                  complete, complete + std::ssize(lanes), losses.size()));
}

}  // namespace

Status ListFleet(const Common& common, const FleetArguments& arguments) {
  FleetTables tables;
  RETURN_IF_ERROR(tables.Open(common, arguments));
  ASSIGN_OR_RETURN(const auto gateways, tables.Gateways(/*with_pushes=*/true));
  if (gateways.empty()) return Fail(Code::kNotFound, "No gateway has sent a heartbeat yet.");
  return Finish(std::ranges::any_of(gateways, &GatewayStatus::needs_someone),
                PrintGateways(common, gateways));
}

Status ShowFleetResults(const Common& common, const FleetArguments& arguments) {
  FleetTables tables;
  RETURN_IF_ERROR(tables.Open(common, arguments));
  ASSIGN_OR_RETURN(std::vector<AnswerRow> results, FetchResults(tables, arguments));
  if (arguments.order_id && results.empty())
    return Fail(
        Code::kNotFound,
        "No gateway has reported on {} yet. `forebay fleet ls` shows their names and groups.",
        *arguments.order_id);
  if (arguments.order_id && arguments.to.empty())
    RETURN_IF_ERROR(AddThoseWaitedFor(tables, results));
  // A push that has failed is dealt with once the gateway's next push has gone well. So is a
  // command.
  std::map<std::pair<std::string, bool>, bool> last_has_failed;
  for (const AnswerRow& row : results) {
    const std::string outcome = CellOf(row, "outcome");
    // A new gateway skips what was left for the others.
    if (outcome == "skipped" && !CellOf(row, "order_for").starts_with("gateways/")) continue;
    last_has_failed[{CellOf(row, "gateway_name"), CellOf(row, "order_text").starts_with("push")}] =
        outcome != "succeeded" && outcome != "applied";
  }
  return Finish(std::ranges::any_of(last_has_failed, [](const auto& one) { return one.second; }),
                PrintResults(common, results, arguments.order_id.has_value()));
}

Status ShowFleetMissing(const Common& common, const FleetArguments& arguments) {
  FleetTables tables;
  RETURN_IF_ERROR(tables.Open(common, arguments));
  ASSIGN_OR_RETURN(const auto since_us, ParseMoment("--since", arguments.since));
  ASSIGN_OR_RETURN(
      const auto lanes,
      tables.Query(fmt::format(
          "SELECT gateway_name, source_name, partition_id, table_name, verdict, delivered, "
          "arrived, "
          "missing, doubt\nFROM {} ORDER BY verdict <> 'MISSING', gateway_name, source_name, "
          "partition_id, table_name",
          tables.TableName("_missing"))));
  ASSIGN_OR_RETURN(
      const auto losses,
      tables.Query(
          fmt::format("SELECT gateway_name, source_name, count(*) AS records,\n  CASE WHEN "
                      "count(events) = count(*) THEN sum(events) END AS events, max_by(cause, "
                      "lost_at) AS cause\nFROM {} WHERE NOT is_summary AND cause NOT LIKE 'carried "
                      "away%'\n  AND lost_at >= timestamp_micros(CAST(:since AS BIGINT))\nGROUP BY "
                      "gateway_name, source_name ORDER BY gateway_name, source_name",
                      tables.TableName("_losses")),
          {{"since", std::to_string(since_us.value_or(0))}}));
  if (lanes.empty() && losses.empty())
    return Fail(Code::kNotFound, "No heartbeat has told of any event yet, so nothing was checked.");
  const auto is_missing = [](const AnswerRow& row) { return CellOf(row, "verdict") == "MISSING"; };
  return Finish(!losses.empty() || std::ranges::any_of(lanes, is_missing),
                PrintMissing(common, lanes, losses));
}

}  // namespace forebay::cli
