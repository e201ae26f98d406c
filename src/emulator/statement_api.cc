#include "emulator/statement_api.h"

#include <absl/strings/numbers.h>

#include "base/crypto.h"
#include "emulator/encoding.h"
#include "emulator/json_reply.h"

namespace forebay::emulator {
namespace {

net::HttpResponse ApiError(int status, const char* code, const std::string& message) {
  return JsonReply(status, {{"error_code", code}, {"message", message}});
}

// Whatever became of the statement, the call itself has succeeded.
net::HttpResponse StateOf(const std::string& id, const Statement& statement) {
  nlohmann::json reply = {{"statement_id", id}, {"status", {{"state", statement.state}}}};
  if (statement.state == "FAILED")
    reply["status"]["error"] = {{"error_code", "BAD_REQUEST"}, {"message", statement.error}};
  if (statement.state == "SUCCEEDED") {
    reply["manifest"] = {
        {"format", "JSON_ARRAY"}, {"schema", {{"column_count", 0}}}, {"total_chunk_count", 0}};
    reply["result"] = nlohmann::json::object();
  }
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
  const Status ran = RunSql(workspace, statement.text, SqlInput::kOneStatement);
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
  if (seconds > 0) Advance(workspace, statement);
  return StateOf(id, statement);
}

}  // namespace

net::HttpResponse AnswerStatements(Workspace& workspace, const net::HttpRequest& request) {
  const std::string rest = request.url.substr(kStatementsPath.size());
  if (request.method == "POST" && rest.size() <= 1)
    return Submit(workspace, nlohmann::json::parse(request.body));
  const std::vector<std::string> parts = Parts(rest, '/');
  const auto found = workspace.statements.find(parts.empty() ? "" : parts.front());
  if (found == workspace.statements.end())
    return ApiError(404, "NOT_FOUND", "The statement was not found.");
  Statement& statement = found->second;
  if (request.method == "POST" && rest.ends_with("/cancel")) {
    if (statement.state == "PENDING" || statement.state == "RUNNING") statement.state = "CANCELED";
    return JsonReply(200, nlohmann::json::object());
  }
  if (request.method != "GET" || parts.size() != 1)
    return ApiError(404, "ENDPOINT_NOT_FOUND", "No such call.");
  Advance(workspace, statement);
  return StateOf(found->first, statement);
}

}  // namespace forebay::emulator
