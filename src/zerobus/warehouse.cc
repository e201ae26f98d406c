#include "zerobus/warehouse.h"

#include <nlohmann/json.hpp>
#include <set>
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

Warehouse::Warehouse(const config::Target& workspace, std::string id, std::string token,
                     std::function<void()> on_waiting)
    : url_(workspace.workspace_url),
      id_(std::move(id)),
      token_(std::move(token)),
      on_waiting_(std::move(on_waiting)),
      http_({workspace.route}) {}

Result<net::HttpResponse> Warehouse::Send(net::HttpRequest request) {
  constexpr int kAttempts = 4;
  if (Printable(token_) != token_) return Invalid("the token holds a control character");
  request.url.insert(0, url_);
  request.headers["authorization"] = "Bearer " + token_;
  for (int attempt = 1;; ++attempt) {
    ASSIGN_OR_RETURN(net::HttpResponse response, http_.Send(request));
    // Only these two say that a request was not taken.
    if ((response.status != 429 && response.status != 503) || attempt == kAttempts) return response;
    std::this_thread::sleep_for(attempt * 1s);
  }
}

Result<std::string> Warehouse::Call(const std::string& path, const std::string& json_body) {
  net::HttpRequest request{json_body.empty() ? "GET" : "POST", path, {}, json_body};
  if (!json_body.empty()) request.headers["content-type"] = "application/json";
  ASSIGN_OR_RETURN(net::HttpResponse response, Send(std::move(request)));
  if (response.status == 200) return std::move(response.body);
  const std::string words = Redacted(auth::JsonMember(response.body, "message"), {token_});
  const bool refused = response.status == 401 || response.status == 403;
  return Fail(
      response.status == 404 ? Code::kNotFound : Code::kFailedPrecondition,
      "{} answered HTTP {}{}{}", url_, response.status, words.empty() ? "" : ": " + words,
      refused ? ". Check your token, and your right to use the warehouse and the catalog" : "");
}

Status Warehouse::Run(const std::string& statement) { return Execute(statement, {}).status(); }

Result<std::vector<Warehouse::Row>> Warehouse::Query(const std::string& statement,
                                                     const Row& parameters) try {
  ASSIGN_OR_RETURN(const nlohmann::json reply, Execute(statement, parameters));
  const nlohmann::json& manifest = reply.at("manifest");
  if (manifest.value("truncated", false))
    return Fail(Code::kOutOfRange, "the warehouse has cut its answer short");
  const nlohmann::json columns = manifest.at("schema").value("columns", nlohmann::json::array());
  std::vector<Row> rows;
  std::set<std::string> followed;
  for (nlohmann::json chunk = reply.value("result", nlohmann::json::object());;) {
    for (const nlohmann::json& cells : chunk.value("data_array", nlohmann::json::array())) {
      Row& row = rows.emplace_back();
      for (std::size_t i = 0; i < cells.size(); ++i) {
        if (!cells[i].is_null()) row[columns.at(i).at("name")] = cells[i];
      }
    }
    const std::string link = TextAt(chunk, "/next_chunk_internal_link");
    if (link.empty()) return rows;
    // The token must go nowhere else.
    if (!link.starts_with(kStatements) || !followed.insert(link).second)
      return Fail(Code::kUnavailable, "the warehouse's answer has a wrong link to its next part");
    ASSIGN_OR_RETURN(const std::string body, Call(link));
    chunk = nlohmann::json::parse(body);
  }
} catch (const nlohmann::json::exception&) {
  return Fail(Code::kUnavailable, "the warehouse's answer is not what the Statement API documents");
}

Result<nlohmann::json> Warehouse::Execute(const std::string& statement, const Row& parameters) {
  nlohmann::json request = {
      {"warehouse_id", id_}, {"statement", statement}, {"wait_timeout", "5s"}};
  for (const auto& [name, value] : parameters)
    request["parameters"].push_back({{"name", name}, {"value", value}});
  ASSIGN_OR_RETURN(
      std::string body,
      Call(kStatements, request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
  const Instant deadline = Now() + kLongestStatement;
  for (Duration pause = 100ms;; pause = std::min<Duration>(2 * pause, 2s)) {
    auto reply = nlohmann::json::parse(body, nullptr, /*allow_exceptions=*/false);
    const std::string state = TextAt(reply, "/status/state");
    if (state == "SUCCEEDED") return reply;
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
    on_waiting_();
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
