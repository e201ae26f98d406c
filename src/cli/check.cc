#include <unistd.h>

#include "base/text.h"
#include "cli/findings.h"
#include "cli/output.h"
#include "control/session.h"
#include "storage/log/budget.h"

namespace forebay::cli {
namespace {

// No clock that is right shows an earlier time than this, 2026-01-01.
constexpr std::int64_t kEarliestPossibleUs = 1'767'225'600 * kMicrosPerSecond;

void CheckDisk(const config::Wal& wal, Findings& findings) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  fs::path existing = wal.path;
  while (!fs::exists(existing, unknown) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  if (!fs::is_directory(existing, unknown) || ::access(existing.c_str(), W_OK | X_OK) != 0) {
    return findings.Fail("folder", "this user cannot write in " + existing.string(),
                         "Run this as the relay's user, or give that user the folder.");
  }
  findings.Pass("folder", wal.path.string());
  std::int64_t used = 0;
  for (const auto& file : fs::directory_iterator(wal.path, unknown)) {
    const auto size = static_cast<std::int64_t>(file.file_size(unknown));
    if (!unknown) used += size;
  }
  const auto free = static_cast<std::int64_t>(fs::space(existing, unknown).available);
  const std::string room =
      fmt::format("the log takes {} of {}, and its volume has {} free", FormatBytes(used),
                  FormatBytes(wal.max_size), FormatBytes(free));
  if (free < std::min<std::int64_t>(wal.max_size / 4, 64 << 20)) {
    findings.Fail("disk", room, "Free space on that volume. Intake resumes by itself.");
  } else if (free + used < wal.max_size) {
    findings.Warn("disk", room, "The volume would fill first. Free space, or lower max_size.");
  } else {
    findings.Pass("disk", room);
  }
}

// What only the log, or a relay that is running, can tell.
void CheckLog(const config::Wal& wal, Findings& findings) {
  const Result<Json> report = FetchReport({}, {.wal = wal});
  if (!report.ok())
    return findings.Fail("log", Message(report.status()), "See `forebay wal verify`.");
  for (const Json& trouble : (*report)["troubles"]) {
    const std::string part = trouble["part"];
    if (part.starts_with("zerobus") && trouble["state"] == "blocked") {
      findings.Warn(
          "relay", part + ": " + trouble.value("last_error", ""),
          "If nothing below fails, reload the relay, or see `forebay wal cat --pending --row`.");
    }
    if (!part.starts_with("log") && !part.starts_with("delivery of")) continue;
    findings.Fail("log", part + ": " + trouble.value("last_error", ""), trouble["advice"]);
  }
  for (const Json& source : (*report)["sources"]) {
    if (source["dead_letters"] == 0) continue;
    findings.Warn(
        "log",
        fmt::format("source {} has {}", source.value("name", ""),
                    Counted(source["dead_letters"], "dead letter")),
        "`forebay deadletter ls` gives the reasons. Mend the cause and `retry`, or `drop`.");
  }
}

}  // namespace

Status CheckOffline(const Common& common) {
  const Result<config::Config> config = LoadConfig(common);
  if (common.json) {
    Json mistakes = Json::array();
    const std::string report = Message(config.status());
    for (const std::string_view line : Split(report, '\n')) {
      if (!line.empty()) mistakes.push_back(line);
    }
    RETURN_IF_ERROR(PrintJson({{"ok", config.ok()}, {"mistakes", mistakes}}));
  }
  if (common.json || !config.ok()) return config.status();
  std::vector<std::vector<std::string>> rows = {
      {"log",
       fmt::format("{}, up to {}", config->wal.path.string(), FormatBytes(config->wal.max_size))},
      {"checkpoints", config->lakebase ? "Lakebase, schema " + config->lakebase->schema
                                       : "in the log only; there is no [lakebase]"}};
  for (const config::Source& source : config->sources) {
    rows.push_back({"source " + source.name, "-> " + source.table});
  }
  RETURN_IF_ERROR(PrintTable(rows));
  return Print("The config is valid. Nothing was connected to.\n");
}

Status Check(const Common& common) {
  const Result<config::Config> config = LoadConfig(common);
  if (!config.ok()) return CheckOffline(common);
  Findings findings(common.json);
  findings.Begin("this machine");
  if (const std::int64_t now_us = SystemClock().WallMicros(); now_us < kEarliestPossibleUs) {
    findings.Fail("clock", "it shows " + FormatMicros(now_us) + ", so TLS will be refused",
                  "Turn on time synchronisation: timedatectl set-ntp true");
  }
  CheckDisk(config->wal, findings);
  CheckLog(config->wal, findings);
  for (const config::Source& source : config->sources) CheckIntake(*config, source, findings);
  CheckDatabricks(*config, findings);
  return findings.Finish();
}

}  // namespace forebay::cli
