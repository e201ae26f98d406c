#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <iostream>

#include "app/registry.h"
#include "base/crypto.h"
#include "base/descriptor.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/init_certificate.h"
#include "cli/init_questions.h"
#include "cli/output.h"
#include "config/variables.h"
#include "net/url.h"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;
using Answers = std::map<std::string, std::string>;  // by flag

constexpr const char* kCertificateFile = "forebay-certificate.pem";
constexpr const char* kKeyFile = "forebay-key.pem";

// Empty unless the answers are for an HTTP source that other machines can reach.
std::string PublicAddress(const Answers& answers) {
  if (answers.at("type") != "http" || !answers.contains("listen")) return "";
  const std::string host = net::ParseUrl(answers.at("listen"), "http").value_or(net::Url()).host;
  return net::IsLoopback(host) ? "" : host;
}

bool WantsCertificate(const Answers& answers) {
  return !PublicAddress(answers).empty() && answers.contains("certificate") &&
         answers.at("certificate") == "yes";
}

std::vector<std::string> Items(const std::string& list) {
  std::vector<std::string> items;
  for (const std::string_view item : Split(list, ',')) {
    if (!Trim(item).empty()) items.emplace_back(Trim(item));
  }
  return items;
}

// The same escapes serve TOML and .env.
std::string Quoted(const std::string& text) {
  return '"' + ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::string SourceText(Answers& answers) {
  const auto line = [&](const char* key, const char* flag, const std::string& comment = "") {
    if (answers[flag].empty()) return std::string();
    return fmt::format("{} = {}{}\n", key, Quoted(answers[flag]),
                       comment.empty() ? "" : "    # " + comment);
  };
  std::string text = line("type", "type") + line("table", "table");
  if (answers["type"] == "eventhubs") {
    text += "connection_string = \"${EVENTHUB_CONNECTION_STRING}\"\n" +
            line("event_hub_name", "event-hub-name") + line("consumer_group", "consumer-group") +
            line("on_gap", "on-gap", R"(when events have expired unread: "stop" or "continue")");
    if (answers["metered"] == "yes") {
      text +=
          "partitions = \"all\"    # takes no leases, so no other relay may read this group\n"
          "partition_refresh_ms = 3600000\n";
    }
  } else if (answers["type"] == "queue") {
    text +=
        "connection_string = \"${QUEUE_CONNECTION_STRING}\"\n" + line("queue_name", "queue-name");
    if (answers["metered"] == "yes") text += "poll_interval_ms = 60000\n";
  } else if (answers["type"] == "mqtt") {
    std::vector<std::string> topics;
    for (const std::string_view topic : Split(answers["topics"], ','))
      topics.push_back(Quoted(std::string(Trim(topic))));
    text += line("broker", "broker") + "topics = [" + Join(topics, ", ") + "]\n" +
            line("username", "username");
    if (!answers["password"].empty()) text += "password = \"${MQTT_PASSWORD}\"\n";
  } else {
    text += line("listen", "listen", "POST /events") +
            "token = \"${FOREBAY_HTTP_TOKEN}\"    # senders give it as Authorization: Bearer\n";
    if (WantsCertificate(answers)) {
      text += fmt::format("certificate_file = {}    # senders must trust it\nkey_file = {}\n",
                          Quoted(kCertificateFile), Quoted(kKeyFile));
    } else if (!PublicAddress(answers).empty()) {
      text += "allow_plaintext = true    # anyone on the network can read the token\n";
    }
  }
  return text;
}

std::string GatewayText(Answers& answers) {
  if (answers["heartbeat-table"].empty()) return "";
  return fmt::format(
      "[gateway]    # `forebay sql --fleet` prints this table and its views\n"
      "# name = \"press hall 7\"    # default: the host's name\nheartbeat_table = {}\n{}\n",
      Quoted(answers["heartbeat-table"]),
      answers["metered"] == "yes" ? "heartbeat_seconds = 600\n" : "");
}

// What the fleet's views need in order to tell whether rows are missing.
std::string FleetColumns(Answers& answers) {
  if (answers["heartbeat-table"].empty()) return "";
  return answers["type"] == "queue" ? ", gateway_name = true, sequence_number = true"
                                    : ", gateway_name = true";
}

std::string ConfigText(Answers answers) {
  const bool metered = answers["metered"] == "yes";
  std::string lakebase;
  if (!answers["lakebase-url"].empty()) {
    const std::string& endpoint = answers["lakebase-endpoint"];
    lakebase =
        "[lakebase]    # lets a replacement box resume where this one stopped\n"
        "url = \"${LAKEBASE_URL}\"\n" +
        (endpoint.empty() ? "" : "endpoint = " + Quoted(endpoint) + "\n") +
        (metered ? "checkpoint_interval_ms = 600000\n\n" : "\n");
  }
  return fmt::format(
      R"(# ${{NAME}} comes from the environment, or from the .env beside this file.

[wal]
path = {}
max_size = {}    # intake pauses when the log is this large
# keep_delivered = "1d"    # for `forebay wal cat` and `wal replay`

[databricks]
workspace_url = {}
zerobus_endpoint = {}
client_id = "${{DATABRICKS_CLIENT_ID}}"
client_secret = "${{DATABRICKS_CLIENT_SECRET}}"
{}
{}{}[admin]    # a status page, /metrics and probes; read-only
listen = "127.0.0.1:9464"

[sources.{}]
{}record_type = "arrow"    # compressed columns, the fewest bytes on the link
charset = "declared"    # by each event's content type; UTF-8 if that names none
columns = {{ identity = true, record_index = true{} }}    # what tells a row from a copy of it
# For typed columns in place of a raw body, `forebay sql SOURCE --sample` proposes lines like:
# schema = {{ device = "string", reading = "double" }}
)",
      Quoted(answers["wal-path"]), Quoted(answers["max-size"]), Quoted(answers["workspace-url"]),
      Quoted(answers["zerobus-endpoint"]),
      metered ? "max_batch_delay_ms = 30000    # rows wait this long for a fuller batch\n"
                "# data_budget = \"2GB/month\"    # delivery holds when it is spent\n"
              : "",
      GatewayText(answers), lakebase,
      IsWord(answers["name"], "_-") ? answers["name"] : Quoted(answers["name"]),
      SourceText(answers), FleetColumns(answers));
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

// Returns what to tell the user. A pair that is there is kept, since senders may trust it already.
Result<std::string> ProvideCertificate(const fs::path& folder, const Answers& answers) {
  const fs::path certificate = folder / kCertificateFile;
  const fs::path key = folder / kKeyFile;
  const bool has_certificate = fs::exists(fs::symlink_status(certificate));
  if (has_certificate != fs::exists(fs::symlink_status(key))) {
    return Fail(Code::kAlreadyExists, "only one of {} and {} exists; move it away",
                certificate.string(), key.string());
  }
  if (has_certificate) return fmt::format("Kept {} and its key.\n", certificate.string());
  std::vector<std::string> names = NamesOfThisMachine(PublicAddress(answers));
  for (const std::string& name : Items(answers.at("certificate-names"))) names.push_back(name);
  ASSIGN_OR_RETURN(const KeyPair pair, MakeCertificate(names));
  RETURN_IF_ERROR(CreateSecretFile(key, pair.key));
  RETURN_IF_ERROR(CreateFile(certificate, pair.certificate, 0644));
  return fmt::format(
      "Made {0} for {1}.\nSenders use https:// and must trust that file, as with curl --cacert "
      "{0}.\n",
      certificate.string(), Join(names, ", "));
}

// `mistake` is as in "sources.telemetry.on_gap: must be ...".
std::string FlagToBlame(const std::string& mistake) {
  if (mistake.find("event_hub_name") != std::string::npos) return "event-hub-name";
  const std::string key = mistake.substr(0, mistake.find(':'));
  const auto blamed = std::ranges::find_if(kQuestions, [&](const Question& question) {
    return key == question.key || key.ends_with("." + question.key);
  });
  return blamed == kQuestions.end() ? "name" : blamed->flag;
}

class Interview {
 public:
  Interview(const fs::path& file, const Answers& flags, bool may_ask)
      : folder_(file.parent_path()), variables_(folder_), may_ask_(may_ask) {
    for (const auto& [flag, text] : flags) {
      if (!Trim(text).empty()) answers_[flag] = Trim(text);
    }
  }

  // Each answer is checked when it is given, and at a terminal a wrong one is asked for again.
  Status Hold() {
    for (auto question = kQuestions.begin(); question != kQuestions.end();) {
      RETURN_IF_ERROR(Settle(*question));
      if (!may_ask_) {
        ++question;
        continue;
      }
      const auto blamed = FirstToBlame(question);
      if (blamed == kQuestions.end()) {
        ++question;
        continue;
      }
      answers_.erase(blamed->flag);
      doubted_.insert(blamed->flag);
      question = blamed;
    }
    const std::vector<std::string> mistakes = Mistakes();
    return mistakes.empty()
               ? Ok()
               : Fail(Code::kInvalidArgument, "{}\nNothing was written.", Join(mistakes, "\n"));
  }

  const Answers& answers() const { return answers_; }

  // With `placeholders`, a secret that is still to be filled in gets one that is valid.
  std::string EnvText(bool placeholders) const {
    std::string text = "# Secrets for the config beside this file.\n";
    for (const auto& [name, value] : Variables()) {
      text += fmt::format("{}={}\n", name,
                          Quoted(value.empty() && placeholders ? Placeholder(name) : value));
    }
    return text;
  }

  std::map<std::string, std::string> Variables() const {
    std::map<std::string, std::string> variables;
    if (answers_.at("type") == "http") variables["FOREBAY_HTTP_TOKEN"] = token_;
    for (const Question& question : kQuestions) {
      if (question.variable.empty() || !Applies(question)) continue;
      const std::string& value = answers_.at(question.flag);
      if (!value.empty() || !question.optional) variables[question.variable] = value;
    }
    return variables;
  }

 private:
  using QuestionAt = std::vector<Question>::const_iterator;

  // The first question up to `last` whose answer is wrong, after printing why.
  QuestionAt FirstToBlame(QuestionAt last) const {
    if (!Applies(*last)) return kQuestions.end();
    Interview trial = *this;
    for (auto later = std::next(last); later != kQuestions.end(); ++later) {
      if (!trial.Applies(*later)) continue;
      trial.answers_[later->flag] =
          kStandIns.contains(later->flag) ? kStandIns.at(later->flag) : later->usual;
    }
    for (const std::string& mistake : trial.Mistakes()) {
      const std::string flag = FlagToBlame(mistake);
      const auto blamed = std::find_if(
          kQuestions.begin(), std::next(last),
          [&](const Question& question) { return question.flag == flag && Applies(question); });
      if (blamed == std::next(last)) continue;
      Warn(mistake);
      return blamed;
    }
    return kQuestions.end();
  }

  bool Applies(const Question& question) const {
    if (question.flag == "lakebase-endpoint") return !answers_.at("lakebase-url").empty();
    if (question.flag == "certificate") return !PublicAddress(answers_).empty();
    if (question.flag == "certificate-names") return WantsCertificate(answers_);
    return question.types.empty() || question.types == answers_.at("type");
  }

  std::string Placeholder(const std::string& name) const {
    if (name == "QUEUE_CONNECTION_STRING") return "AccountName=a;AccountKey=YQ==";
    if (name != "EVENTHUB_CONNECTION_STRING") return "later";
    const std::string& hub = answers_.at("event-hub-name");
    return "Endpoint=sb://n/;SharedAccessSignature=s;EntityPath=" + (hub.empty() ? "h" : hub);
  }

  Status Settle(const Question& question) {
    if (!Applies(question)) return Ok();
    if (!answers_.contains(question.flag)) {
      std::string answer = question.usual;
      if (question.flag == "wal-path" && InServiceFolder(folder_ / ".env")) {
        answer = "/var/lib/forebay";
      }
      if (!question.variable.empty() && !doubted_.contains(question.flag)) {
        answer = variables_.Expand("${" + question.variable + "}").value_or("");
      }
      if (may_ask_ && (question.variable.empty() || answer.empty())) {
        ASSIGN_OR_RETURN(answer, Ask(question, answer));
      } else if (answer.empty() && question.variable.empty() && !question.optional) {
        return Fail(Code::kInvalidArgument, "--{} is needed. {}.", question.flag, question.prompt);
      }
      answers_[question.flag] = answer;
    }
    std::string& answer = answers_[question.flag];
    if (question.flag == "type") answer = ReplaceAll(Lower(answer), " ", "");
    if (question.flag == "metered" || question.flag == "certificate") {
      answer = Lower(answer);
      if (answer == "y" || answer == "true") answer = "yes";
      if (answer == "n" || answer == "false") answer = "no";
    }
    if (question.optional && Lower(answer) == "none") answer.clear();
    if (Printable(answer) == answer) return Ok();
    return Fail(Code::kInvalidArgument, "--{} holds a control character", question.flag);
  }

  static Result<std::string> Ask(const Question& question, const std::string& usual) {
    termios normal{};
    const bool hide = question.secret && ::tcgetattr(STDIN_FILENO, &normal) == 0;
    termios hidden = normal;
    hidden.c_lflag = (hidden.c_lflag & ~ECHO) | ECHONL;
    if (hide) ::tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
    std::cerr << question.prompt << (usual.empty() ? "" : " [" + usual + "]")
              << (hide ? " (not shown)" : "") << ": ";
    std::string line;
    const bool answered = static_cast<bool>(std::getline(std::cin, line));
    if (hide) ::tcsetattr(STDIN_FILENO, TCSANOW, &normal);
    if (!answered) return Fail(Code::kAborted, "\nNothing was written.");
    return Trim(line).empty() ? usual : std::string(Trim(line));
  }

  // The answers are checked by loading them as a config, from a private temporary folder.
  std::vector<std::string> Mistakes() const {
    if (answers_.at("metered") != "yes" && answers_.at("metered") != "no")
      return {"metered: answer yes or no"};
    if (WantsCertificate(answers_)) {
      for (const std::string& name : Items(answers_.at("certificate-names"))) {
        if (!IsWord(name, ".-:*")) return {"certificate-names: expected host names or addresses"};
      }
    } else if (!PublicAddress(answers_).empty() && answers_.at("certificate") != "no") {
      return {"certificate: answer yes or no"};
    }
    std::string trial = fs::temp_directory_path() / "forebay-init-XXXXXX";
    if (::mkdtemp(trial.data()) == nullptr) return {"cannot create " + trial};
    const fs::path file = fs::path(trial) / "c";
    Status status = CreateFile(file, ConfigText(answers_), 0600);
    status.Update(CreateFile(fs::path(trial) / ".env", EnvText(/*placeholders=*/true), 0600));
    for (const char* name : {kCertificateFile, kKeyFile})
      status.Update(CreateFile(fs::path(trial) / name, "", 0600));
    if (status.ok()) status = config::Load(file, app::SourceKinds()).status();
    fs::remove_all(trial);
    std::vector<std::string> mistakes;
    const std::string report = Message(status);
    for (const std::string_view line : Split(report, '\n')) {
      if (!line.empty()) mistakes.emplace_back(line.substr(line.find(": ") + 2));
    }
    return mistakes;
  }

  const fs::path folder_;
  const config::Variables variables_;
  const bool may_ask_;
  const std::string token_ = RandomUuid();
  Answers answers_;
  std::set<std::string> doubted_;
};

}  // namespace

Status Init(const Common& common, const std::map<std::string, std::string>& flags) {
  const fs::path file = common.config_file.empty() ? "forebay.toml" : common.config_file;
  const fs::path env = file.parent_path() / ".env";
  if (fs::exists(fs::symlink_status(file))) {
    return Fail(Code::kAlreadyExists, "{} exists; move it away, or name another with -c",
                file.string());
  }
  Interview interview(file, flags, !common.yes && ::isatty(STDIN_FILENO) == 1);
  RETURN_IF_ERROR(interview.Hold());
  if (file.has_parent_path()) fs::create_directories(file.parent_path());
  std::string certificate_note;
  if (WantsCertificate(interview.answers())) {
    ASSIGN_OR_RETURN(certificate_note, ProvideCertificate(file.parent_path(), interview.answers()));
  }
  const bool keep_env = fs::exists(fs::symlink_status(env));
  if (!keep_env) RETURN_IF_ERROR(CreateSecretFile(env, interview.EnvText(/*placeholders=*/false)));
  RETURN_IF_ERROR(CreateFile(file, ConfigText(interview.answers()), 0644));

  std::string text = fmt::format("Wrote {}, and {} {}.\n{}", file.string(),
                                 keep_env ? "kept" : "wrote", env.string(), certificate_note);
  const config::Variables written(file.parent_path());
  for (const auto& [name, value] : interview.Variables()) {
    const std::string there = written.Expand("${" + name + "}").value_or("");
    if (there.empty() || (there != value && name != "FOREBAY_HTTP_TOKEN")) {
      text += fmt::format("Set {} in {}.\n", name, env.string());
    }
  }
  const std::string flag = common.config_file.empty() ? "" : " -c " + file.string();
  return Print(fmt::format(
      "{0}Next:\n  forebay sql {1}{2}    # run what it prints in Databricks\n  forebay check{2}\n"
      "  {3}\n",
      text, interview.answers().at("name"), flag,
      InServiceFolder(file) ? "systemctl start forebay" : "forebay run" + flag));
}

}  // namespace forebay::cli
