#include "cli/init_questions.h"

#include "app/registry.h"
#include "base/text.h"
#include "cli/init_link.h"
#include "net/url.h"

namespace forebay::cli {
namespace {

std::vector<sources::Question> FirstQuestions() {
  std::vector<std::string> types;
  for (const sources::Kind& kind : app::Kinds()) types.push_back(kind.config.name);
  const std::string list = Join({types.begin(), types.end() - 1}, ", ") + " or " + types.back();
  return {{"type", "type", "Where do events come from: " + list, types.front()},
          {.flag = "name",
           .prompt = "A name for this source",
           .usual = "telemetry",
           .worth_asking = &sources::Never}};
}

std::vector<sources::Question> WorkspaceQuestions() {
  using sources::Answers;
  return {
      {.flag = "table",
       .key = "table",
       .prompt = "The table, as catalog.schema.table",
       .usual = "main.ingest.events",
       .applies = &HasSource},
      {.flag = "workspace-url",
       .key = "workspace_url",
       .prompt = "The workspace's address, as in the browser",
       .stand_in = [](const Answers& /*answers*/) -> std::string { return "https://workspace"; },
       .other_variables = {"DATABRICKS_HOST", "DATABRICKS_WORKSPACE_URL"}},
      {.flag = "region",
       .key = "region",
       .prompt = "The workspace's region, such as westeurope",
       .optional = true,
       .worth_asking =
           [](const Answers& answers) {
             return answers.Of("zerobus-endpoint").empty() &&
                    !ZerobusEndpointFor(answers.Of("workspace-url"), "r").empty();
           }},
      {.flag = "zerobus-endpoint",
       .key = "zerobus_endpoint",
       .prompt = "The Zerobus endpoint, WORKSPACE_ID.zerobus.REGION.azuredatabricks.net",
       .stand_in = [](const Answers& /*answers*/) -> std::string { return "zerobus"; },
       .other_variables = {"ZEROBUS_ENDPOINT", "ZEROBUS_SERVER_ENDPOINT"}},
      {.flag = "client-id",
       .key = "client_id",
       .prompt = "The service principal's client id",
       .variable = "DATABRICKS_CLIENT_ID"},
      {.flag = "client-secret",
       .key = "client_secret",
       .prompt = "Its OAuth secret",
       .variable = "DATABRICKS_CLIENT_SECRET",
       .secret = true},
  };
}

bool HasHeartbeats(const sources::Answers& answers) {
  return !answers.Of("heartbeat-table").empty();
}

// From here on, the questions have usual answers that suit most gateways.
std::vector<sources::Question> LinkQuestions() {
  using sources::Answers;
  return {
      {.flag = "lakebase-url",
       .key = "lakebase.url",
       .prompt = "Lakebase's postgresql:// address, or none",
       .variable = "LAKEBASE_URL",
       .secret = true,
       .optional = true,
       .worth_asking = &sources::Never},
      {.flag = "lakebase-endpoint",
       .key = "lakebase.endpoint",
       .prompt = "For OAuth there: projects/P/branches/B/endpoints/E, or none",
       .optional = true,
       .applies = [](const Answers& answers) { return !answers.Of("lakebase-url").empty(); }},
      {.flag = "metered",
       .key = "metered",
       .prompt = "Is the link paid for by the byte: yes or no",
       .usual = "no",
       .yes_or_no = true,
       .worth_asking = &sources::Never},
      {.flag = "allowance",
       .key = "data_budget",
       .prompt = "The month's allowance, such as 50MB, or none",
       .optional = true,
       .worth_asking = [](const Answers& answers) { return answers.metered(); }},
      {.flag = "reduce",
       .key = "reduce",
       .prompt = "Send only the readings that have changed, and keep the rest here: yes or no",
       .usual = "yes",
       .yes_or_no = true,
       .applies = [](const Answers& answers) { return PlanLink(answers).reduces; }},
  };
}

std::vector<sources::Question> FleetQuestions() {
  using sources::Answers;
  return {
      {.flag = "heartbeat-table",
       .key = "gateway.heartbeat_table",
       .prompt = "A table for this gateway's heartbeats, or none",
       .optional = true,
       .worth_asking = &sources::Never},
      {.flag = "gateway-name",
       .key = "gateway.name",
       .prompt = "This gateway's name, or none for the host's",
       .optional = true,
       .applies = &HasHeartbeats,
       .worth_asking = &sources::Never},
      {.flag = "dead-letter-table",
       .key = "gateway.dead_letter_table",
       .prompt = "A table for its dead letters, or none",
       .optional = true,
       .applies = &HasHeartbeats,
       .worth_asking = &sources::Never},
      {.flag = "control-folder",
       .key = "gateway.control_folder",
       .prompt = "To manage it from afar: a folder such as /Volumes/main/ops/forebay, or none",
       .optional = true,
       .applies = &HasHeartbeats,
       .worth_asking = &sources::Never},
      {.flag = "control-key",
       .key = "gateway.control_keys",
       .prompt = "The public keys that `forebay fleet keygen` has printed, with commas between",
       .stand_in =
           [](const Answers& /*answers*/) {
             return std::string(config::kControlKeyPrefix) + Base64(std::string(32, 'k'));
           },
       .applies = [](const Answers& answers) { return !answers.Of("control-folder").empty(); }},
      {.flag = "groups",
       .key = "gateway.groups",
       .prompt = "The gateway's groups, with commas between, or none",
       .optional = true,
       .applies = [](const Answers& answers) { return !answers.Of("control-folder").empty(); }},
  };
}

std::vector<sources::Question> LastQuestions() {
  using sources::Answers;
  return {
      {.flag = "charset",
       .key = "charset",
       .prompt = "The bodies' character set, or declared to go by each content type",
       .usual = "declared",
       .worth_asking = [](const Answers& /*answers*/) { return false; }},
      {.flag = "wal-path",
       .key = "wal.path",
       .prompt = "The log's folder",
       .usual = "log",
       .worth_asking = &sources::Never},
      {.flag = "max-size",
       .key = "max_size",
       .prompt = "The most disk that it may take",
       .usual = "10GiB",
       .worth_asking = &sources::Never},
  };
}

}  // namespace

const std::vector<Question>& InitQuestions() {
  static const std::vector<Question> questions = [] {
    std::vector<Question> all;
    for (const sources::Question& question : FirstQuestions()) all.push_back({question});
    for (const sources::Kind& kind : app::Kinds()) {
      for (const sources::Question& question : kind.setup.questions)
        all.push_back({question, kind.config.name});
    }
    for (const auto& part :
         {WorkspaceQuestions(), LinkQuestions(), FleetQuestions(), LastQuestions()}) {
      for (const sources::Question& question : part) all.push_back({question});
    }
    return all;
  }();
  return questions;
}

std::string ZerobusEndpointFor(const std::string& workspace_url, const std::string& region) {
  const net::Url url = net::ParseUrl(workspace_url, "https").value_or(net::Url());
  const std::string& host = url.host;
  // The workspace's id begins its host, but on AWS it is only in the browser's "?o=".
  std::string id =
      net::QueryParameter(url.query, "o").value_or(host.substr(host.starts_with("adb-") ? 4 : 0));
  id = id.substr(0, id.find_first_not_of("0123456789"));
  for (const std::string_view domain :
       {".azuredatabricks.net", ".gcp.databricks.com", ".cloud.databricks.com"}) {
    if (!region.empty() && !id.empty() && host.ends_with(domain))
      return fmt::format("{}.zerobus.{}{}", id, ReplaceAll(Lower(region), " ", ""), domain);
  }
  return "";
}

const sources::Setup& SetupFor(const sources::Answers& answers) {
  for (const sources::Kind& kind : app::Kinds()) {
    if (kind.config.name == answers.Of("type")) return kind.setup;
  }
  static const sources::Setup none = {
      .config_text = [](const sources::Answers& /*answers*/) { return std::string(); }};
  return none;
}

bool HasSource(const sources::Answers& answers) { return answers.Of("type") != "none"; }

bool HasOwnFormat(const sources::Answers& answers) {
  return std::ranges::any_of(app::SourceKinds(), [&](const config::SourceKind* kind) {
    return kind->name == answers.Of("type") && kind->has_own_format();
  });
}

std::optional<sources::WantedCertificate> CertificateFor(const sources::Answers& answers) {
  const auto certificate = SetupFor(answers).certificate;
  return certificate == nullptr ? std::nullopt : certificate(answers);
}

}  // namespace forebay::cli
