#include "emulator/statement_api.h"

#include <absl/strings/numbers.h>

#include "base/crypto.h"
#include "emulator/encoding.h"
#include "emulator/json_reply.h"

namespace forebay::emulator {
namespace {

// An answer with no row has no chunk.
nlohmann::json ChunkOf(const std::string& id, const Statement& statement, std::size_t index,
                       std::size_t rows_in_a_chunk) {
  const std::size_t first = index * rows_in_a_chunk;
  if (first >= statement.rows.size()) return nlohmann::json::object();
  const std::size_t end = std::min(first + rows_in_a_chunk, statement.rows.size());
  nlohmann::json chunk = {
      {"chunk_index", index}, {"row_offset", first}, {"row_count", end - first}};
  for (std::size_t row = first; row < end; ++row) {
    nlohmann::json& cells = chunk["data_array"].emplace_back();
    for (const auto& cell : statement.rows[row])
      cells.push_back(cell ? nlohmann::json(*cell) : nullptr);
  }
  if (end == statement.rows.size()) return chunk;
  chunk["next_chunk_index"] = index + 1;
  chunk["next_chunk_internal_link"] =
      fmt::format("{}/{}/result/chunks/{}?row_offset={}", kStatementsPath, id, index + 1, end);
  return chunk;
}

// Whatever became of the statement, the call itself has succeeded.
net::HttpResponse StateOf(const std::string& id, const Statement& statement,
                          std::size_t rows_in_a_chunk) {
  nlohmann::json reply = {{"statement_id", id}, {"status", {{"state", statement.state}}}};
  if (statement.state == "FAILED")
    reply["status"]["error"] = {{"error_code", "BAD_REQUEST"}, {"message", statement.error}};
  if (statement.state != "SUCCEEDED") return JsonReply(200, reply);
  nlohmann::json schema = {{"column_count", statement.columns.size()}};
  for (std::size_t i = 0; i < statement.columns.size(); ++i)
    schema["columns"].push_back({{"name", statement.columns[i]}, {"position", i}});
  reply["manifest"] = {
      {"format", "JSON_ARRAY"},
      {"schema", schema},
      {"total_row_count", statement.rows.size()},
      {"total_chunk_count", (statement.rows.size() + rows_in_a_chunk - 1) / rows_in_a_chunk}};
  reply["result"] = ChunkOf(id, statement, 0, rows_in_a_chunk);
  return JsonReply(200, reply);
}

void Advance(Workspace& workspace, Statement& statement)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  if (statement.state != "PENDING" && statement.state != "RUNNING") return;
  if (statement.looks_until_done > 0) {
    if (--statement.looks_until_done == 0) statement.state = "RUNNING";
    return;
  }
  if (!workspace.cancel_containing.empty() &&
      statement.text.find(workspace.cancel_containing) != std::string::npos) {
    statement.state = "CANCELED";
    return;
  }
  if (statement.is_query() && workspace.holds_queries) {
    statement.state = "RUNNING";
    return;
  }
  const Status ran =
      statement.is_query()
          ? Fail(Code::kUnimplemented, "The emulator runs no query; see hold_queries.")
          : RunSql(workspace, statement.text, SqlInput::kOneStatement);
  statement.state = ran.ok() ? "SUCCEEDED" : "FAILED";
  statement.error = Message(ran);
  workspace.on_change();
}

net::HttpResponse Submit(Workspace& workspace, const nlohmann::json& body)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  const std::string wait = body.value("wait_timeout", "10s");
  int seconds = -1;
  if (!wait.ends_with('s') || !absl::SimpleAtoi(wait.substr(0, wait.size() - 1), &seconds) ||
      (seconds != 0 && (seconds < 5 || seconds > 50)))
    return ApiError(400, "INVALID_PARAMETER_VALUE", "wait_timeout must be 0s, or from 5s to 50s.");
  if (body.at("warehouse_id") != workspace.warehouse_id)
    return ApiError(404, "NOT_FOUND", "The warehouse was not found.");
  ++workspace.counters["statements"];
  const std::string id = RandomUuid();
  Statement& statement = workspace.statements[id] = {
      body.at("statement"), std::exchange(workspace.warehouse_start_looks, 0)};
  for (const nlohmann::json& parameter : body.value("parameters", nlohmann::json::array()))
    statement.parameters[parameter.at("name")] = parameter.at("value");
  if (seconds > 0) Advance(workspace, statement);
  return StateOf(id, statement, workspace.rows_in_a_chunk);
}

}  // namespace

net::HttpResponse AnswerStatements(Workspace& workspace, const net::HttpRequest& request) {
  const std::string rest = request.url.substr(kStatementsPath.size());
  if (request.method == "POST" && rest.size() <= 1)
    return Submit(workspace, nlohmann::json::parse(request.body));
  const std::vector<std::string> parts = Parts(rest.substr(0, rest.find('?')), '/');
  const auto found = workspace.statements.find(parts.empty() ? "" : parts.front());
  if (found == workspace.statements.end())
    return ApiError(404, "NOT_FOUND", "The statement was not found.");
  Statement& statement = found->second;
  if (request.method == "POST" && rest.ends_with("/cancel")) {
    if (statement.state == "PENDING" || statement.state == "RUNNING") statement.state = "CANCELED";
    return JsonReply(200, nlohmann::json::object());
  }
  if (std::size_t index = 0; request.method == "GET" && parts.size() == 4 && parts[1] == "result" &&
                             parts[2] == "chunks" && absl::SimpleAtoi(parts[3], &index)) {
    const nlohmann::json chunk = ChunkOf(found->first, statement, index, workspace.rows_in_a_chunk);
    return chunk.empty() ? ApiError(400, "INVALID_PARAMETER_VALUE", "There is no such chunk.")
                         : JsonReply(200, chunk);
  }
  if (request.method != "GET" || parts.size() != 1)
    return ApiError(404, "ENDPOINT_NOT_FOUND", "No such call.");
  Advance(workspace, statement);
  return StateOf(found->first, statement, workspace.rows_in_a_chunk);
}

}  // namespace forebay::emulator
