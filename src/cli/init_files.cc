#include "cli/init_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/text.h"
#include "cli/init_certificate.h"
#include "cli/init_link.h"
#include "cli/init_questions.h"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;
using sources::Answers;
using sources::Quoted;

std::string SourceText(const Answers& answers) {
  return answers.Line("type", "type") + answers.Line("table", "table") +
         SetupFor(answers).config_text(answers);
}

// The line `key = [...]` for an answer with commas, or nothing if the answer is empty.
std::string ListLine(const Answers& answers, const std::string& key, const std::string& flag) {
  const std::string text = answers.Of(flag);
  std::vector<std::string> items;
  for (const std::string_view item : Split(text, ',')) {
    if (!Trim(item).empty()) items.emplace_back(Trim(item));
  }
  return items.empty() ? "" : fmt::format("{} = {}\n", key, ListOf(items));
}

std::string GatewayText(const Answers& answers) {
  const auto if_metered = [&](const char* flag, const char* key, Duration interval) {
    return answers.metered() && !answers.Of(flag).empty()
               ? fmt::format("{} = {}\n", key, interval / 1s)
               : "";
  };
  const LinkPlan link = PlanLink(answers);
  const std::string keys =
      answers.Line("name", "gateway-name") + answers.Line("heartbeat_table", "heartbeat-table") +
      answers.Line("dead_letter_table", "dead-letter-table") +
      if_metered("heartbeat-table", "heartbeat_seconds", link.heartbeat_interval) +
      ListLine(answers, "groups", "groups") + answers.Line("control_folder", "control-folder") +
      ListLine(answers, "control_keys", "control-key") +
      if_metered("control-folder", "control_poll_seconds", link.control_poll_interval);
  if (keys.empty()) return "";
  return fmt::format("[gateway]    # `forebay sql --fleet` prints its tables and views\n{}{}\n",
                     answers.Of("gateway-name").empty()
                         ? "# name = \"press hall 7\"    # default: the host's name\n"
                         : "",
                     keys);
}

std::string MeteredText(const LinkPlan& plan) {
  return fmt::format(
      "max_batch_delay_ms = {}    # rows wait this long for a fuller batch\n"
      "{}data_budget = {}    # delivery holds when it is spent\n",
      Millis(plan.batch_delay), plan.data_budget.empty() ? "# " : "",
      Quoted(plan.data_budget.empty() ? "2GB/month" : plan.data_budget));
}

// What the fleet's views need in order to tell whether rows are missing.
std::string FleetColumns(const Answers& answers) {
  if (answers.Of("heartbeat-table").empty()) return "";
  std::string text = ", gateway_name = true";
  for (const std::string& column : SetupFor(answers).fleet_columns)
    text += fmt::format(", {} = true", column);
  return text;
}

std::string RawRowsText(const Answers& answers) {
  return fmt::format(
      R"(columns = {{ identity = true, record_index = true{} }}    # what tells a row from a copy of it
# For typed columns in place of a raw body, `forebay sql SOURCE --sample` proposes lines like:
# schema = {{ device = "string", reading = "double" }}
)",
      FleetColumns(answers));
}

std::string RowsText(const Answers& answers, const std::string& mapping) {
  if (HasOwnFormat(answers)) {
    const std::string columns = FleetColumns(answers);
    return columns.empty() ? "" : fmt::format("columns = {{{} }}\n", columns.substr(1));
  }
  return fmt::format(
      "charset = {}    # \"declared\" goes by each event's content type, or else takes UTF-8\n{}",
      Quoted(answers.Of("charset")), mapping.empty() ? RawRowsText(answers) : mapping);
}

std::string SectionOfSource(const Answers& answers, const std::string& mapping,
                            const std::string& on_change) {
  return fmt::format(
      "\n[sources.{}]\n{}record_type = \"arrow\"    # compressed columns, the fewest bytes on the "
      "link\n{}{}",
      IsWord(answers.Of("name"), "_-") ? answers.Of("name") : Quoted(answers.Of("name")),
      SourceText(answers),
      on_change.empty() ? ""
                        : "on_change = " + on_change + "    # add a deadband for noisy values\n",
      RowsText(answers, mapping));
}

}  // namespace

std::string ConfigText(const Answers& answers, const std::string& mapping,
                       const std::string& on_change) {
  const bool metered = answers.metered();
  const LinkPlan link = PlanLink(answers);
  std::string lakebase;
  if (!answers.Of("lakebase-url").empty()) {
    const std::string endpoint = answers.Of("lakebase-endpoint");
    lakebase =
        "[lakebase]    # lets a replacement box resume where this one stopped\n"
        "url = \"${LAKEBASE_URL}\"\n" +
        (endpoint.empty() ? "" : "endpoint = " + Quoted(endpoint) + "\n") +
        (metered ? fmt::format("checkpoint_interval_ms = {}\n\n", Millis(link.checkpoint_interval))
                 : "\n");
  }
  return fmt::format(
      R"(# ${{NAME}} comes from the environment, or from the .env beside this file.

[wal]
path = {}
max_size = {}    # intake pauses when the log is this large
{}    # for `forebay wal cat` and `wal replay`

[databricks]
workspace_url = {}
zerobus_endpoint = {}
client_id = "${{DATABRICKS_CLIENT_ID}}"
client_secret = "${{DATABRICKS_CLIENT_SECRET}}"
{}
{}{}[admin]    # a status page, /metrics and probes; read-only
listen = "127.0.0.1:9464"
{})",
      Quoted(answers.Of("wal-path")), Quoted(answers.Of("max-size")),
      // A push may turn reducing on, or may need a replay, and cannot set this.
      on_change.empty() && answers.Of("control-folder").empty() ? R"(# keep_delivered = "1d")"
                                                                : R"(keep_delivered = "30d")",
      Quoted(answers.Of("workspace-url")), Quoted(answers.Of("zerobus-endpoint")),
      metered ? MeteredText(link) : "", GatewayText(answers), lakebase,
      HasSource(answers) ? SectionOfSource(answers, mapping, on_change) : "");
}

Status CreateFile(const fs::path& path, const std::string& text, mode_t mode) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file.get() >= 0 && ::write(file.get(), text.data(), text.size()) == std::ssize(text) &&
      ::fsync(file.get()) == 0) {
    return Ok();
  }
  return Fail(Code::kUnavailable, "cannot write {}: {}", path.string(), ErrnoText(errno));
}

bool InServiceFolder(const fs::path& file) {
  return fs::absolute(file).lexically_normal().parent_path() == "/etc/forebay";
}

// The package gives its folder to the group of the service's user, who must read the secrets.
Status CreateSecretFile(const fs::path& path, const std::string& text) {
  RETURN_IF_ERROR(CreateFile(path, text, 0600));
  struct stat folder{};
  if (!InServiceFolder(path) ||
      ::stat(path.parent_path().empty() ? "." : path.parent_path().c_str(), &folder) != 0 ||
      (::chown(path.c_str(), ::geteuid(), folder.st_gid) == 0 &&
       ::chmod(path.c_str(), 0640) == 0)) {
    return Ok();
  }
  return Fail(Code::kUnavailable, "cannot let the service read {}: {}", path.string(),
              ErrnoText(errno));
}

Result<std::string> ProvideCertificate(const fs::path& folder,
                                       const sources::WantedCertificate& wanted) {
  const fs::path certificate = folder / sources::kCertificateFile;
  const fs::path key = folder / sources::kKeyFile;
  const bool has_certificate = fs::exists(fs::symlink_status(certificate));
  if (has_certificate != fs::exists(fs::symlink_status(key))) {
    return Fail(Code::kAlreadyExists, "only one of {} and {} exists; move it away",
                certificate.string(), key.string());
  }
  if (has_certificate) return fmt::format("Kept {} and its key.\n", certificate.string());
  std::vector<std::string> names = NamesOfThisMachine(wanted.address);
  names.insert(names.end(), wanted.names.begin(), wanted.names.end());
  ASSIGN_OR_RETURN(const net::KeyPair pair, MakeCertificate(names));
  RETURN_IF_ERROR(CreateSecretFile(key, pair.key));
  RETURN_IF_ERROR(CreateFile(certificate, pair.certificate, 0644));
  return fmt::format(
      "Made {0} for {1}.\nSenders use TLS and must trust that file, as with curl --cacert {0} or "
      "mosquitto_pub --cafile {0}.\n",
      certificate.string(), Join(names, ", "));
}

}  // namespace forebay::cli
