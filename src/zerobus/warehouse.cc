#include "zerobus/warehouse.h"

#include <nlohmann/json.hpp>
#include <thread>

#include "auth/token_cache.h"
#include "base/redact.h"
#include "base/text.h"

namespace forebay::zerobus {
namespace {

constexpr const char* kStatements = "/api/2.0/sql/statements";
// A classic warehouse takes some minutes to start.
constexpr Duration kLongestStatement = 15min;

std::string TextAt(const nlohmann::json& reply, const char* pointer) {
  const nlohmann::json::json_pointer place(pointer);
  return reply.contains(place) && reply[place].is_string() ? reply[place].get<std::string>() : "";
}

}  // namespace

Warehouse::Warehouse(const config::Target& workspace, std::string id, std::string token)
    : url_(workspace.workspace_url),
      id_(std::move(id)),
      token_(std::move(token)),
      http_({workspace.route}) {}

Result<std::string> Warehouse::Call(const std::string& path, const std::string& json_body) {
  constexpr int kAttempts = 4;
  if (Printable(token_) != token_) return Invalid("the token holds a control character");
  net::HttpRequest request{json_body.empty() ? "GET" : "POST",
                           url_ + path,
                           {{"authorization", "Bearer " + token_}},
                           json_body};
  if (!json_body.empty()) request.headers["content-type"] = "application/json";
  for (int attempt = 1;; ++attempt) {
    ASSIGN_OR_RETURN(net::HttpResponse response, http_.Send(request));
    if (response.status == 200) return std::move(response.body);
    // Only these two say that a statement was not taken.
    if ((response.status == 429 || response.status == 503) && attempt < kAttempts) {
      std::this_thread::sleep_for(attempt * 1s);
      continue;
    }
    const std::string words = Redacted(auth::JsonMember(response.body, "message"), {token_});
    const bool refused = response.status == 401 || response.status == 403;
    return Fail(
        response.status == 404 ? Code::kNotFound : Code::kFailedPrecondition,
        "{} answered HTTP {}{}{}", url_, response.status, words.empty() ? "" : ": " + words,
        refused ? ". Check your token, and your right to use the warehouse and the catalog" : "");
  }
}

Status Warehouse::Run(const std::string& statement, const std::function<void()>& on_waiting) {
  const nlohmann::json request = {
      {"warehouse_id", id_}, {"statement", statement}, {"wait_timeout", "5s"}};
  ASSIGN_OR_RETURN(std::string body, Call(kStatements, request.dump()));
  const Instant deadline = Now() + kLongestStatement;
  for (Duration pause = 100ms;; pause = std::min<Duration>(2 * pause, 2s)) {
    const auto reply = nlohmann::json::parse(body, nullptr, /*allow_exceptions=*/false);
    const std::string state = TextAt(reply, "/status/state");
    if (state == "SUCCEEDED") return Ok();
    // A statement that has failed comes with HTTP 200 too.
    if (state != "PENDING" && state != "RUNNING") {
      return Fail(Code::kFailedPrecondition, "the statement ended as {}: {}",
                  IsWord(state) ? state : "UNKNOWN",
                  Redacted(TextAt(reply, "/status/error/message"), {token_}));
    }
    const std::string path =
        fmt::format("{}/{}", kStatements, PercentEncode(TextAt(reply, "/statement_id")));
    if (Now() >= deadline) {
      Call(path + "/cancel", "{}").IgnoreError();
      return Fail(Code::kDeadlineExceeded,
                  "the warehouse has not finished a statement in 15 minutes");
    }
    on_waiting();
    std::this_thread::sleep_for(pause);
    ASSIGN_OR_RETURN(body, Call(path));
  }
}

Result<std::optional<std::string>> Warehouse::Find(const std::string& path) {
  Result<std::string> found = Call("/api/2.1/unity-catalog/" + path);
  if (found.status().code() == Code::kNotFound) return std::nullopt;
  RETURN_IF_ERROR(found.status());
  return *std::move(found);
}

Result<std::optional<std::string>> Warehouse::Describe(const std::string& table) {
  return Find("tables/" + PercentEncode(table));
}

Result<bool> Warehouse::HasSchema(const std::string& schema) {
  ASSIGN_OR_RETURN(const std::optional<std::string> found,
                   Find("schemas/" + PercentEncode(schema)));
  return found.has_value();
}

}  // namespace forebay::zerobus
