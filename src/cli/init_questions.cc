#include "cli/init_questions.h"

#include "app/registry.h"
#include "base/text.h"

namespace forebay::cli {
namespace {

std::vector<sources::Question> FirstQuestions() {
  std::vector<std::string> types;
  for (const sources::Kind& kind : app::Kinds()) types.push_back(kind.config.name);
  const std::string list = Join({types.begin(), types.end() - 1}, ", ") + " or " + types.back();
  return {{"type", "type", "Where do events come from: " + list, types.front()},
          {"name", "", "A name for this source", "telemetry"}};
}

std::vector<sources::Question> LastQuestions() {
  using sources::Answers;
  return {
      {"table", "table", "The table, as catalog.schema.table", "main.ingest.events"},
      {.flag = "workspace-url",
       .key = "workspace_url",
       .prompt = "The workspace's address, as in the browser",
       .stand_in = [](const Answers& /*answers*/) -> std::string { return "https://workspace"; }},
      {.flag = "zerobus-endpoint",
       .key = "zerobus_endpoint",
       .prompt = "The Zerobus endpoint, WORKSPACE_ID.zerobus.REGION.azuredatabricks.net",
       .stand_in = [](const Answers& /*answers*/) -> std::string { return "zerobus"; }},
      {.flag = "client-id",
       .key = "client_id",
       .prompt = "The service principal's client id",
       .variable = "DATABRICKS_CLIENT_ID"},
      {.flag = "client-secret",
       .key = "client_secret",
       .prompt = "Its OAuth secret",
       .variable = "DATABRICKS_CLIENT_SECRET",
       .secret = true},
      {.flag = "lakebase-url",
       .key = "lakebase.url",
       .prompt = "Lakebase's postgresql:// address, or none",
       .variable = "LAKEBASE_URL",
       .secret = true,
       .optional = true},
      {.flag = "lakebase-endpoint",
       .key = "lakebase.endpoint",
       .prompt = "For OAuth there: projects/P/branches/B/endpoints/E, or none",
       .optional = true,
       .applies = [](const Answers& answers) { return !answers.Of("lakebase-url").empty(); }},
      {.flag = "metered",
       .key = "metered",
       .prompt = "Is the link paid for by the byte: yes or no",
       .usual = "no",
       .yes_or_no = true},
      {.flag = "heartbeat-table",
       .key = "gateway.heartbeat_table",
       .prompt = "A table for this gateway's heartbeats, or none",
       .optional = true},
      {"wal-path", "wal.path", "The log's folder", "log"},
      {"max-size", "max_size", "The most disk that it may take", "10GiB"},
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
    for (const sources::Question& question : LastQuestions()) all.push_back({question});
    return all;
  }();
  return questions;
}

const sources::Setup& SetupFor(const sources::Answers& answers) {
  for (const sources::Kind& kind : app::Kinds()) {
    if (kind.config.name == answers.Of("type")) return kind.setup;
  }
  static const sources::Setup none = {
      .config_text = [](const sources::Answers& /*answers*/) { return std::string(); }};
  return none;
}

std::optional<sources::WantedCertificate> CertificateFor(const sources::Answers& answers) {
  const auto certificate = SetupFor(answers).certificate;
  return certificate == nullptr ? std::nullopt : certificate(answers);
}

}  // namespace forebay::cli
