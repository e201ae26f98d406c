#include "emulator/workspace_api.h"

#include <absl/strings/ascii.h>

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "emulator/encoding.h"
#include "emulator/files_api.h"
#include "emulator/hubs.h"
#include "emulator/json_reply.h"
#include "emulator/statement_api.h"

namespace forebay::emulator {
namespace {

using Json = nlohmann::json;

net::HttpResponse OAuthError(int status, const char* error, const std::string& description) {
  return JsonReply(status, {{"error", error}, {"error_description", description}});
}

// The table that the details ask to write to, if they ask for all that this takes.
std::string TableAskedFor(const std::string& details) {
  std::set<std::string> asked;
  std::string table;
  for (const Json& item : Json::parse(details)) {
    if (item.at("type") != "unity_catalog_privileges") return "";
    const std::string path = LowerCase(item.at("object_full_path"));
    if (item.at("object_type") == "TABLE" &&
        item.at("operations") == Json::array({"zerobuswrite"})) {
      table = path;
    }
    for (const Json& privilege : item.at("privileges"))
      asked.insert(LowerCase(privilege) + " on " + path);
  }
  Workspace granted;
  const MutexLock lock(granted.mutex);
  granted.grants = asked;
  return granted.MayWrite(table) ? table : "";
}

// Nothing if the caller is known. An exchanged token lasts no longer than the one it is given for.
std::optional<net::HttpResponse> RefuseCaller(Workspace& workspace, const Entra& entra,
                                              const std::string& given,
                                              std::map<std::string, std::string>& form,
                                              Token& token)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  // Both refusals echo the credential, as a careless server might, so that tests can look for a
  // leak.
  if (UrlDecode(form["grant_type"]) == "urn:ietf:params:oauth:grant-type:token-exchange") {
    const std::string subject = UrlDecode(form["subject_token"]);
    const auto expires_ms = entra.Verify(subject, "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d");
    if (given.empty() &&
        UrlDecode(form["subject_token_type"]) == "urn:ietf:params:oauth:token-type:jwt" &&
        form["client_id"] == workspace.client_id && expires_ms) {
      token.expires_at =
          std::min(token.expires_at, Now() + std::chrono::milliseconds(*expires_ms - WallMillis()));
      return std::nullopt;
    }
    return OAuthError(400, "invalid_grant", "No federation policy allows " + subject);
  }
  if (given != "Basic " + EncodeBase64(workspace.client_id + ":" + workspace.client_secret)) {
    return OAuthError(401, "invalid_client",
                      "Client authentication failed for " +
                          DecodeBase64(given.substr(given.find(' ') + 1)).value_or(""));
  }
  if (form["grant_type"] != "client_credentials")
    return OAuthError(400, "invalid_request", "Bad grant_type.");
  if (workspace.secret_has_all_apis) return std::nullopt;
  return OAuthError(403, "access_denied", "Scopes 'all-apis' are not assigned to the client");
}

net::HttpResponse IssueToken(Workspace& workspace, const Entra& entra,
                             const net::HttpRequest& request)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  auto form = Pairs(request.body);
  Token token{.expires_at = Now() + std::chrono::seconds(workspace.token_lifetime_s)};
  if (auto refusal = RefuseCaller(workspace, entra, net::Header(request.headers, "authorization"),
                                  form, token))
    return *std::move(refusal);
  if (!net::Header(request.headers, "content-type")
           .starts_with("application/x-www-form-urlencoded") ||
      form["scope"] != "all-apis") {
    return OAuthError(400, "invalid_request", "Bad form or scope.");
  }
  if (form.contains("resource") || form.contains("authorization_details")) {
    if (UrlDecode(form["resource"]) !=
        "api://databricks/workspaces/" + workspace.id + "/zerobusDirectWriteApi") {
      return OAuthError(400, "invalid_target", "Unknown resource.");
    }
    token.table = TableAskedFor(UrlDecode(form["authorization_details"]));
    if (!workspace.tables.contains(token.table) || !workspace.MayWrite(token.table)) {
      return OAuthError(401, "invalid_authorization_details", "User is not authorized.");
    }
  }
  std::erase_if(workspace.tokens,
                [](const auto& entry) { return entry.second.expires_at < Now(); });
  const std::string value = "emulator-SECRET-" + RandomUuid();
  workspace.tokens[value] = token;
  ++workspace.counters["tokens"];
  return JsonReply(200, {{"access_token", value},
                         {"token_type", "Bearer"},
                         {"expires_in", workspace.token_lifetime_s}});
}

std::string TypeText(const Field& field) {
  if (field.type == "decimal") return fmt::format("decimal({},{})", field.precision, field.scale);
  if (field.length > 0) return fmt::format("varchar({})", field.length);
  std::string inside;
  for (const Field& child : field.children) {
    inside += (inside.empty() ? "" : ",") + (child.name.empty() ? "" : child.name + ":") +
              TypeText(child);
  }
  return inside.empty() ? field.type : field.type + "<" + inside + ">";
}

std::string SparkName(const std::string& type) {
  const std::map<std::string, std::string> names = {
      {"bigint", "long"}, {"smallint", "short"}, {"tinyint", "byte"}};
  return names.contains(type) ? names.at(type) : type;
}

Json FieldJson(const Field& field) {
  Json type = field.type == "int" ? "integer" : SparkName(TypeText(field));
  if (field.length > 0) type = "string";
  if (!field.children.empty()) type = {{"type", field.type}};
  if (field.type == "array") {
    type.update({{"elementType", FieldJson(field.children[0])["type"]}, {"containsNull", true}});
  } else if (field.type == "map") {
    type.update({{"keyType", FieldJson(field.children[0])["type"]},
                 {"valueType", FieldJson(field.children[1])["type"]},
                 {"valueContainsNull", true}});
  } else {
    for (const Field& child : field.children) type["fields"].push_back(FieldJson(child));
  }
  return {{"name", field.name},
          {"type", type},
          {"nullable", field.nullable},
          {"metadata", Json::object()}};
}

net::HttpResponse DescribeTable(Workspace& workspace, const std::string& name, bool is_operator)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  if (workspace.catalog_status != 0) return JsonReply(workspace.catalog_status, Json::object());
  if (workspace.views.contains(name) && is_operator)
    return JsonReply(200, {{"full_name", name},
                           {"table_type", "VIEW"},
                           {"view_definition", workspace.views.at(name)}});
  const auto table = workspace.tables.find(name);
  if (table == workspace.tables.end())
    return JsonReply(404, {{"error_code", "TABLE_DOES_NOT_EXIST"}});
  if (!is_operator && !workspace.grants.contains("select on " + name)) {
    return JsonReply(403, {{"error_code", "PERMISSION_DENIED"}});
  }
  ++workspace.counters["table_descriptions"];
  Json columns = Json::array();
  for (const Field& field : *table->second.columns) {
    columns.push_back({{"name", field.name},
                       {"position", columns.size()},
                       {"nullable", field.nullable},
                       {"type_name", absl::AsciiStrToUpper(SparkName(field.type))},
                       {"type_text", TypeText(field)},
                       {"type_json", FieldJson(field).dump()},
                       {"type_precision", field.precision},
                       {"type_scale", field.scale}});
  }
  const std::vector<std::string> parts = Parts(name, '.');
  return JsonReply(200, {{"catalog_name", parts[0]},
                         {"schema_name", parts[1]},
                         {"name", parts[2]},
                         {"table_type", "MANAGED"},
                         {"data_source_format", "DELTA"},
                         {"properties", table->second.properties},
                         {"columns", columns}});
}

net::HttpResponse ListTags(Workspace& workspace, const std::string& column)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  const std::size_t dot = column.rfind('.');
  const auto table = workspace.tables.find(LowerCase(column.substr(0, dot)));
  if (table == workspace.tables.end()) return JsonReply(404, {{"error_code", "NOT_FOUND"}});
  Json tags = Json::array();
  for (const Field& field : *table->second.columns) {
    if (field.rescue && field.name == column.substr(dot + 1))
      tags.push_back({{"tag_key", "zerobus-rescue"}});
  }
  return JsonReply(200, {{"tag_assignments", tags}});
}

net::HttpResponse Mint(Workspace& workspace, bool autoscaling, const Json& body)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  const bool sound = autoscaling ? Parts(body.at("endpoint"), '/').size() == 6
                                 : body.at("instance_names").at(0).is_string() &&
                                       body.at("request_id").get<std::string>().size() == 36;
  if (!sound) return JsonReply(400, {{"error_code", "INVALID_PARAMETER_VALUE"}});
  ++workspace.counters[autoscaling ? "autoscaling_credentials" : "provisioned_credentials"];
  return JsonReply(200, {{"token", workspace.lakebase_password},
                         {autoscaling ? "expire_time" : "expiration_time",
                          FormatMicros(SystemClock().WallMicros() + 3'600'000'000)}});
}

net::HttpResponse Route(Workspace& workspace, const Entra& entra, const net::HttpRequest& request)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  const std::string call = request.method + " " + request.url;
  if (call == "POST /oidc/v1/token") return IssueToken(workspace, entra, request);
  const std::string authorization = net::Header(request.headers, "authorization");
  const bool is_operator = authorization == "Bearer " + workspace.operator_token;
  const Token* token = workspace.Bearer(authorization);
  if (!is_operator && (token == nullptr || !token->table.empty()))
    return JsonReply(403, {{"error_code", "INVALID_TOKEN"}, {"message", "Invalid access token."}});
  if (request.url.starts_with(kFilesPath)) return AnswerFiles(workspace, request, is_operator);
  if (request.url.starts_with(kStatementsPath)) {
    if (is_operator) return AnswerStatements(workspace, request);
    return JsonReply(
        403, {{"error_code", "PERMISSION_DENIED"}, {"message", "You may not use this warehouse."}});
  }
  if (const std::string schemas = "GET /api/2.1/unity-catalog/schemas/";
      call.starts_with(schemas)) {
    const std::string name = LowerCase(UrlDecode(call.substr(schemas.size())));
    if (workspace.schemas.contains(name)) return JsonReply(200, {{"full_name", name}});
    return JsonReply(404, {{"error_code", "SCHEMA_DOES_NOT_EXIST"}});
  }
  const std::string tables = "GET /api/2.1/unity-catalog/tables/";
  if (call.starts_with(tables)) {
    return DescribeTable(workspace, LowerCase(UrlDecode(call.substr(tables.size()))), is_operator);
  }
  if (call.starts_with("GET /api/2.1/unity-catalog/entity-tag-assignments/columns/") &&
      call.ends_with("/tags"))
    return ListTags(workspace, Parts(request.url, '/').at(5));
  const bool autoscaling = call == "POST /api/2.0/postgres/credentials";
  if (autoscaling || call == "POST /api/2.0/database/credentials") {
    return Mint(workspace, autoscaling, Json::parse(request.body));
  }
  return JsonReply(404, {{"error_code", "ENDPOINT_NOT_FOUND"}});
}

}  // namespace

net::HttpResponse AnswerWorkspace(Workspace& workspace, const Entra& entra,
                                  const net::HttpRequest& request) {
  const MutexLock lock(workspace.mutex);
  if (workspace.api_status != 0)
    return JsonReply(workspace.api_status, {{"error_code", "INJECTED"}});
  try {
    return Route(workspace, entra, request);
  } catch (const Json::exception&) {
    return JsonReply(400, {{"error_code", "MALFORMED_REQUEST"}});
  }
}

}  // namespace forebay::emulator
