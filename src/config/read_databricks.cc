#include <libpq-fe.h>

#include <memory>

#include "base/text.h"
#include "config/postgres_access.h"
#include "config/readers.h"
#include "net/url.h"

namespace forebay::config {
namespace {

// The application that stands for Azure Databricks in every tenant.
constexpr const char* kDatabricksAudience = "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d";

std::optional<net::Url> RequireUrl(Section& section, const std::string& key, bool allow_plaintext) {
  const auto text = section.Require(key);
  return text ? CheckUrl(section, key, *text, allow_plaintext) : std::nullopt;
}

void ReadSignIn(Section& section, bool allow_plaintext, Target& target) {
  std::vector<std::string> types = {"oauth_secret"};
  types.insert(types.end(), kEntraTypes.begin(), kEntraTypes.end());
  std::size_t type = 0;
  section.Read("authentication_type", types, type);
  target.entra = ReadEntra(section, types[type], allow_plaintext, {"client_id", "client_secret"});
  if (!target.entra) {
    target.client_id = section.Require("client_id").value_or("");
    target.client_secret = section.Require("client_secret").value_or("");
    for (const char* key : {"service_principal", "token_audience"}) {
      if (section.Has(key)) section.Mistake(key, "needs an authentication_type of Entra ID");
    }
    return;
  }
  target.client_id = target.entra->client_id.get();
  if (section.Has("service_principal") || target.entra->client_id.get().empty())
    target.client_id = section.Require("service_principal").value_or("");
  target.token_audience = kDatabricksAudience;
  section.Read("token_audience", target.token_audience);
}

// "2MiB/s", "64 kB" or "10 Mbit/s", in bytes a second. "2Mb/s" could be bits or bytes.
std::optional<std::int64_t> ParseBandwidth(std::string_view text) {
  const std::string lower = Lower(text);
  for (const std::string_view bits : {"bit/s", "bits/s", "bit", "bps"}) {
    if (!lower.ends_with(bits) || text.ends_with("Bps")) continue;
    const auto size = ParseSize(lower.substr(0, lower.size() - bits.size()) + "b");
    return size ? std::optional(*size / 8) : std::nullopt;
  }
  if (lower.ends_with("/s") || lower.ends_with("ps")) text.remove_suffix(2);
  text = Trim(text);
  return text.ends_with('b') && !text.ends_with("ib") ? std::nullopt : ParseSize(text);
}

void ReadBandwidth(Section& section, std::int64_t& bytes_per_second) {
  const auto text = section.Has("max_bandwidth") ? section.Require("max_bandwidth") : std::nullopt;
  if (!text) return;
  bytes_per_second = ParseBandwidth(*text).value_or(0);
  if (bytes_per_second >= 100 && bytes_per_second <= std::int64_t{1} << 40) return;
  section.Mistake(
      "max_bandwidth",
      R"(must be 100 B/s or more, written like "2MiB/s" for bytes or "10Mbit/s" for bits)");
}

// "2GB/month", "50 MB a day" or "2 GiB per month". "2Gb" could be bits or bytes.
void ReadDataBudget(Section& section, DataBudget& budget) {
  const auto text = section.Has("data_budget") ? section.Require("data_budget") : std::nullopt;
  if (!text) return;
  const std::string lower = Lower(*text);
  const std::string slashed = ReplaceAll(ReplaceAll(lower, " per ", "/"), " a ", "/");
  const std::size_t end = std::min(slashed.find('/'), slashed.size());
  const std::string_view size = Trim(std::string_view(*text).substr(0, end));
  const std::string_view period =
      Trim(std::string_view(slashed).substr(std::min(slashed.size(), end + 1)));
  budget = {ParseSize(size).value_or(0),
            period == "day" ? DataBudget::Period::kDay : DataBudget::Period::kMonth};
  const bool maybe_bits = size.ends_with('b') && !size.ends_with("ib") && Lower(size) != size;
  if (budget.bytes >= 10'000 && budget.bytes <= std::int64_t{1} << 50 && !maybe_bits &&
      (period == "day" || period == "month"))
    return;
  section.Mistake(
      "data_budget",
      R"(must be a size and a period, as in "1.5GB/month" or "50MB/day": in bytes (GB, not Gb), )"
      "with a decimal point, and no less than 10 kB");
}

Result<std::map<std::string, std::string>> ParsePostgresUrl(const std::string& url) {
  // libpq's own message may quote the password.
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), &PQconninfoFree);
  std::map<std::string, std::string> parameters;
  for (const auto* at = options.get(); at != nullptr && at->keyword != nullptr; ++at) {
    if (at->val != nullptr) parameters[at->keyword] = at->val;
  }
  const auto port = parameters.find("port");
  if (!parameters.contains("host") || !IsWord(parameters["host"], "._-:/,") ||
      (port != parameters.end() && !IsWord(port->second, ","))) {
    return Fail(Code::kInvalidArgument,
                "expected postgresql://USER@HOST/DATABASE; put a password with special characters "
                "under `password`, and write an @ in the user as %40");
  }
  return parameters;
}

void ReadLakebaseUrl(Section& section, std::map<std::string, std::string>& parameters) {
  bool allow_plaintext = false;
  section.Read("allow_plaintext", allow_plaintext);
  std::string password;
  section.Read("password", password);
  std::string ca_file;
  section.ReadFileName("ca_file", ca_file);
  const std::vector<std::string> modes = {"disable", "allow",     "prefer",
                                          "require", "verify-ca", "verify-full"};
  const std::optional<std::size_t> chosen_mode = section.Choose("sslmode", modes);
  const auto url = section.Require("url");
  if (!url) return;
  const auto parsed = ParsePostgresUrl(*url);
  if (!parsed.ok()) {
    section.Mistake("url", Message(parsed.status()));
    return;
  }
  parameters = *parsed;
  if (!password.empty() && !parameters.try_emplace("password", password).second) {
    section.Mistake("password", "the url has a password too; remove one of them");
  }
  if (!ca_file.empty()) {
    parameters["sslrootcert"] = ca_file;
    parameters["sslmode"] = "verify-full";
  }
  if (chosen_mode) parameters["sslmode"] = modes[*chosen_mode];
  if (const Status safe = RequireVerifiedServer(parameters, allow_plaintext); !safe.ok()) {
    section.Mistake("url", Message(safe));
  }
}

}  // namespace

Target ReadTarget(Section& section, const net::Route& route) {
  Target target{.route = route, .section = Lower(section.path())};
  target.route.hop = {"workspace", target.section};
  bool allow_plaintext = false;
  section.Read("allow_plaintext", allow_plaintext);
  if (const auto url = RequireUrl(section, "workspace_url", allow_plaintext)) {
    target.workspace_url = url->Base();
  }
  if (const auto url = RequireUrl(section, "zerobus_endpoint", allow_plaintext)) {
    target.zerobus_host = url->host;
    target.zerobus_tls = url->scheme == "https";
    target.zerobus_port = url->PortOrUsual();
  }
  ReadSignIn(section, allow_plaintext, target);
  ReadRoots(section, target.route);
  ReadBandwidth(section, target.max_bandwidth);
  ReadDataBudget(section, target.data_budget);

  Batching& batching = target.batching;
  section.Read("max_batch_rows", {1, 100'000}, batching.max_batch_rows);
  section.ReadSize("max_batch_bytes", {1 << 10, kMaxRequestBytes}, batching.max_batch_bytes);
  section.ReadSize("max_in_flight_bytes", {1 << 10, 1 << 30}, batching.max_in_flight_bytes);
  section.ReadMillis("max_batch_delay_ms", {0, 3'600'000}, batching.max_batch_delay);
  section.ReadMillis("ack_timeout_ms", {100, 3'600'000}, batching.ack_timeout);
  section.ReadMillis("max_retry_pause_ms", {10, 3'600'000}, batching.max_retry_pause);
  section.RefuseOtherKeys();
  return target;
}

Target ChooseTarget(Section& section, const Targets& targets) {
  std::string name;
  section.Read("target", name);
  if (const auto found = targets.find(Lower(name)); found != targets.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& [other, target] : targets) {
    if (!other.empty()) names.push_back(other);
  }
  if (!names.empty()) {
    section.Mistake("target", "must be one of: " + Join(names, ", "));
  } else if (!name.empty()) {
    section.Mistake("target", "there is no [targets.NAME] section");
  }
  return {};
}

std::string ReadTable(Section& section, const std::string& key) {
  const auto text = section.Require(key);
  if (!text) return "";
  const Result<std::string> table = ParseTableName(*text);
  if (!table.ok()) section.Mistake(key, Message(table.status()));
  return table.value_or(*text);
}

Lakebase ReadLakebase(Section& section, const Target& workspace) {
  Lakebase lakebase{.workspace = workspace};
  std::map<std::string, std::string> parameters;
  ReadLakebaseUrl(section, parameters);
  section.Read("schema", lakebase.schema);
  lakebase.schema = Lower(lakebase.schema);  // as Postgres reads a name without quotes
  if (!IsWord(lakebase.schema) || lakebase.schema.size() > 63) {
    section.Mistake("schema", "must be 1 to 63 letters, digits and underscores");
  }
  section.Read("endpoint", lakebase.endpoint);
  section.Read("instance_name", lakebase.instance_name);
  const auto parts = Split(lakebase.endpoint, '/');
  if (!lakebase.endpoint.empty() && (parts.size() != 6 || parts[0] != "projects")) {
    section.Mistake("endpoint", "expected projects/PROJECT/branches/BRANCH/endpoints/ENDPOINT");
  }
  if (!lakebase.endpoint.empty() && !lakebase.instance_name.empty()) {
    section.Mistake("instance_name", "give endpoint (Autoscaling) or this (Provisioned), not both");
  }
  if (lakebase.mints()) {
    if (parameters.contains("password")) {
      section.Mistake("url", "a password cannot be combined with endpoint or instance_name");
    }
    parameters.try_emplace("user", workspace.client_id.get());
  }
  lakebase.parameters = parameters;
  section.ReadSeconds("lease_seconds", {1, 3600}, lakebase.lease);
  section.ReadMillis("checkpoint_interval_ms", {10, 3'600'000}, lakebase.checkpoint_interval);
  section.ReadMillis("operation_timeout_ms", {100, 600'000}, lakebase.timeout);
  section.RefuseOtherKeys();
  return lakebase;
}

}  // namespace forebay::config
