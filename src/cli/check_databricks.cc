// Tests the way to each table, and to Lakebase. It writes no row and creates nothing.
#include <algorithm>

#include "base/text.h"
#include "base/worker.h"
#include "cli/commands.h"
#include "config/postgres_access.h"
#include "heartbeat/rows.h"
#include "heartbeat/sql.h"
#include "lakebase/store.h"
#include "net/url.h"
#include "remote/volume.h"
#include "rows/table/encoder.h"
#include "rows/table/table_fit.h"
#include "rows/table/table_sql.h"
#include "sources/findings.h"
#include "zerobus/catalog.h"
#include "zerobus/sink.h"
#include "zerobus/table_definition.h"

namespace forebay::cli {
namespace {

using sources::Findings;
using sources::kCheckTimeout;

constexpr const char* kApplyFleetSql = "Run `forebay sql --fleet --apply`.";
constexpr std::int64_t kTolerableClockErrorUs = 120 * kMicrosPerSecond;

void CheckClock(const config::Target& target, Findings& findings) {
  const auto answer =
      net::HttpClient({target.route, kCheckTimeout}).Send({"HEAD", target.workspace_url + "/"});
  const auto theirs = ParseInstant(answer.ok() ? net::Header(answer->headers, "date") : "");
  if (!theirs) return;
  const std::int64_t error_us = SystemClock().WallMicros() - *theirs;
  if (std::abs(error_us) <= kTolerableClockErrorUs) {
    findings.Pass("clock", "agrees with the workspace's");
  } else {
    findings.Warn(
        "clock",
        fmt::format("{} {} the workspace's, which the relay goes by once it has reached it",
                    FormatSpan(std::abs(error_us)), error_us < 0 ? "behind" : "ahead of"),
        "Turn on time synchronisation: timedatectl set-ntp true");
  }
}

// False if no table there can be reached.
bool CheckWorkspace(const config::Target& target, Findings& findings) {
  findings.Begin("workspace " + target.workspace_url);
  if (!findings.CheckConnection(net::EndpointOf(target.workspace_url, target.route))) return false;
  CheckClock(target, findings);
  const bool accepted =
      findings.Expect("credential", auth::Workspace(target, "").Token({}).status(),
                      "the service principal is known");
  findings.Begin("zerobus " + target.zerobus_host);
  return findings.CheckConnection(
             {target.zerobus_host, target.zerobus_port, target.zerobus_tls, target.route}) &&
         accepted;
}

// With no `descriptor`, it tries a stream of JSON rows.
Status OpenAndClose(const config::Source& source, std::string descriptor) {
  Signal changed;
  const auto sink =
      zerobus::MakeSink(source.target, source.table,
                        descriptor.empty() ? config::RecordType::kJson : source.rows.record_type,
                        [&] { changed.Notify(); });
  const auto stream = sink->Open(std::move(descriptor));
  bool finished = false;
  for (const Instant deadline = Now() + 3 * kCheckTimeout; Now() < deadline;
       changed.WaitUntil(deadline)) {
    const relay::StreamState state = stream->Poll();
    if (state.ended && (state.opened || !state.ended->ok()))
      return state.opened ? Ok() : *state.ended;
    if (state.opened && !std::exchange(finished, true)) stream->Finish();
  }
  return finished ? Ok() : Fail(Code::kDeadlineExceeded, "no answer while opening a stream");
}

void CheckCatalogCommits(auth::Workspace& workspace, const std::string& table, Findings& findings) {
  if (!zerobus::UsesCatalogCommits(zerobus::FetchDefinition(workspace, table, {}).value_or("")))
    return;
  findings.Warn("catalog commits",
                "the table has them (its properties name catalogManaged), and Zerobus is "
                "documented not to support them",
                "Use a table without catalog commits, or see that rows reach this one.");
}

void CheckTable(const config::Source& source, Findings& findings) {
  findings.Begin(fmt::format("table {}, for source {}", source.table, source.full_name()));
  auth::Workspace workspace(source.target, "");
  const auto columns = zerobus::FetchColumns(workspace, source, {});
  const Code code = columns.status().code();
  std::string fix;
  if (code == Code::kNotFound) fix = rows::TableSql(source);
  if (code == Code::kPermissionDenied) fix = rows::GrantSql(source);
  if (!findings.Expect("table", columns.status(), "found", fix)) return;
  CheckCatalogCommits(workspace, source.table, findings);

  const std::vector<rows::Misfit> misfits = rows::FindMisfits(source, *columns);
  if (misfits.empty()) findings.Pass("columns", "they suit the rows");
  for (const rows::Misfit& misfit : misfits) {
    std::invoke(misfit.fatal ? &Findings::Fail : &Findings::Warn, findings, "columns",
                misfit.problem, misfit.fix);
  }
  const Result<std::string> descriptor = rows::Descriptor(source.rows, *columns);
  const bool suits = std::ranges::none_of(misfits, &rows::Misfit::fatal);
  const Status opened = OpenAndClose(source, suits ? descriptor.value_or("") : "");
  findings.Expect("stream", opened, "opened and closed, with no row",
                  opened.code() == Code::kPermissionDenied ? rows::GrantSql(source) : "");
}

void CheckTableOfGateway(const config::Source& to, const std::string& purpose, Findings& findings) {
  findings.Begin(fmt::format("table {}, for {}", to.table, purpose));
  auth::Workspace workspace(to.target, "");
  CheckCatalogCommits(workspace, to.table, findings);
  const Status opened = OpenAndClose(to, "");
  findings.Expect("stream", opened, "opened and closed, with no row",
                  opened.code() == Code::kUnavailable ? "" : kApplyFleetSql);
}

void CheckGateway(const config::Gateway& gateway, Findings& findings) {
  auth::Workspace workspace(gateway.target, "");
  if (!gateway.heartbeat_table.empty()) {
    const config::Source heartbeats = heartbeat::HeartbeatDestination(gateway);
    CheckTableOfGateway(heartbeats, "heartbeats", findings);
    const auto columns = zerobus::FetchColumns(workspace, heartbeats, {});
    if (columns.ok() && !heartbeat::ColumnsLackedBy(*columns).empty()) {
      findings.Warn("columns",
                    "heartbeats go without " + Join(heartbeat::ColumnsLackedBy(*columns), ", "),
                    kApplyFleetSql);
    }
  }
  for (const config::Source& to : heartbeat::OtherTablesOf(gateway))
    CheckTableOfGateway(to, to.name, findings);
  if (!gateway.is_controlled()) return;
  findings.Begin("control folder " + gateway.control_folder);
  remote::Volume volume(
      [&](net::HttpRequest request) { return workspace.Send(std::move(request), {}); });
  const Status readable = volume.CheckVolumeOf(gateway.control_folder);
  findings.Expect("volume", readable, "the service principal may read it",
                  readable.code() == Code::kUnavailable ? "" : kApplyFleetSql);
}

void CheckLakebase(config::Lakebase options, Findings& findings) {
  findings.Begin("lakebase");
  options.timeout = std::min(options.timeout, kCheckTimeout);
  std::map<std::string, std::string> parameters = options.parameters.get();
  const std::string host = parameters[parameters["hostaddr"].empty() ? "host" : "hostaddr"];
  const int port = ParseNumber<int>(parameters["port"]).value_or(5432);
  if (parameters["sslmode"] != "verify-full" && !config::StaysOnThisMachine(parameters)) {
    findings.Warn("TLS",
                  "the certificate and its name are not checked, so anyone on the path could pose "
                  "as Lakebase and take the password",
                  "Remove allow_plaintext from [lakebase], and set ca_file if need be.");
  }
  // Postgres begins TLS in a way of its own, so the login tests that.
  if (IsWord(host, ".-_:") &&
      !findings.CheckConnection({host, port, /*tls=*/false},
                                "No proxy carries this; or do without [lakebase]."))
    return;
  const Result<std::string> lacking = lakebase::MissingGrant(options);
  if (!findings.Expect("login", lacking.status(), "accepted")) return;
  if (lacking->empty()) {
    findings.Pass("schema", "the role may use " + options.schema);
  } else {
    findings.Fail("schema", "the role may not create or use " + options.schema, *lacking);
  }
}

}  // namespace

void CheckDatabricks(const config::Config& config, Findings& findings) {
  std::map<std::string, bool> checked;
  const auto reachable = [&](const config::Target& target) {
    const auto [place, first] = checked.try_emplace(
        Join({target.workspace_url, target.zerobus_host, target.client_id.get()}, " "));
    if (first) place->second = CheckWorkspace(target, findings);
    return place->second;
  };
  for (const config::Source& source : config.sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      if (reachable(to->target)) CheckTable(*to, findings);
    }
  }
  if (config.gateway.has_target() && reachable(config.gateway.target))
    CheckGateway(config.gateway, findings);
  if (config.lakebase) CheckLakebase(*config.lakebase, findings);
}

}  // namespace forebay::cli
