#include "emulator/workspace_api.h"

#include <absl/strings/ascii.h>

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "emulator/encoding.h"
#include "emulator/json_reply.h"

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

net::HttpResponse IssueToken(Workspace& workspace, const net::HttpRequest& request)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  const std::string given = net::Header(request.headers, "authorization");
  if (given != "Basic " + EncodeBase64(workspace.client_id + ":" + workspace.client_secret)) {
    // It echoes the credential, as a careless server might, so that tests can look for a leak.
    return OAuthError(401, "invalid_client",
                      "Client authentication failed for " +
                          DecodeBase64(given.substr(given.find(' ') + 1)).value_or(""));
  }
  auto form = Pairs(request.body);
  if (!net::Header(request.headers, "content-type")
           .starts_with("application/x-www-form-urlencoded") ||
      form["grant_type"] != "client_credentials" || form["scope"] != "all-apis") {
    return OAuthError(400, "invalid_request", "Bad grant_type or scope.");
  }
  Token token{.expires_at = Now() + std::chrono::seconds(workspace.token_lifetime_s)};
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

net::HttpResponse DescribeTable(Workspace& workspace, const std::string& name)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  if (workspace.catalog_status != 0) return JsonReply(workspace.catalog_status, Json::object());
  const auto table = workspace.tables.find(name);
  if (table == workspace.tables.end())
    return JsonReply(404, {{"error_code", "TABLE_DOES_NOT_EXIST"}});
  if (!workspace.grants.contains("select on " + name)) {
    return JsonReply(403, {{"error_code", "PERMISSION_DENIED"}});
  }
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
                         {"columns", columns}});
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

net::HttpResponse Route(Workspace& workspace, const net::HttpRequest& request)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex) {
  const std::string call = request.method + " " + request.url;
  if (call == "POST /oidc/v1/token") return IssueToken(workspace, request);
  const Token* token = workspace.Bearer(net::Header(request.headers, "authorization"));
  if (token == nullptr || !token->table.empty())
    return JsonReply(403, {{"error_code", "INVALID_TOKEN"}});
  const std::string tables = "GET /api/2.1/unity-catalog/tables/";
  if (call.starts_with(tables)) {
    return DescribeTable(workspace, LowerCase(UrlDecode(call.substr(tables.size()))));
  }
  const bool autoscaling = call == "POST /api/2.0/postgres/credentials";
  if (autoscaling || call == "POST /api/2.0/database/credentials") {
    return Mint(workspace, autoscaling, Json::parse(request.body));
  }
  return JsonReply(404, {{"error_code", "ENDPOINT_NOT_FOUND"}});
}

}  // namespace

net::HttpResponse AnswerWorkspace(Workspace& workspace, const net::HttpRequest& request) {
  const MutexLock lock(workspace.mutex);
  if (workspace.api_status != 0)
    return JsonReply(workspace.api_status, {{"error_code", "INJECTED"}});
  try {
    return Route(workspace, request);
  } catch (const Json::exception&) {
    return JsonReply(400, {{"error_code", "MALFORMED_REQUEST"}});
  }
}

}  // namespace forebay::emulator
