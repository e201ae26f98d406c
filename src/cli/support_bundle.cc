// `support-bundle`: one JSON file with what someone elsewhere needs in order to help.
#include <openssl/crypto.h>
#include <sys/utsname.h>

#include "app/registry.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "config/redacted.h"
#include "control/session.h"
#include "sources/findings.h"

namespace forebay::cli {
namespace {

// A part that cannot be had must not keep the rest from being written.
template <typename T>
Json OrError(const Result<T>& result) {
  return result.ok() ? Json(*result) : Json{{"error", Message(result.status())}};
}

Json Versions() {
  utsname system{};
  ::uname(&system);
  Json versions = {
      {"forebay", FOREBAY_VERSION},
      {"kernel", fmt::format("{} {} {}", system.sysname, system.release, system.machine)},
      {"openssl", OpenSSL_version(OPENSSL_VERSION)}};
  const std::string release = ReadFile("/etc/os-release", 1 << 16).value_or("");
  for (const std::string_view line : Split(release, '\n')) {
    if (line.starts_with("PRETTY_NAME="))
      versions["system"] = ReplaceAll(line.substr(12), "\"", "");
  }
  // The names of the loaded libraries have their versions.
  const std::string maps = ReadFile("/proc/self/maps", 1 << 22).value_or("");
  std::set<std::string> libraries;
  for (const std::string_view line : Split(maps, '\n')) {
    if (line.find(".so") != std::string_view::npos)
      libraries.emplace(line.substr(line.rfind('/') + 1));
  }
  versions["libraries"] = libraries;
  return versions;
}

Result<std::vector<std::string>> RedactedConfig(const Common& common) {
  ASSIGN_OR_RETURN(const auto file, FindConfig(common));
  // A .env that cannot be read is no reason to leave the config out.
  config::Texts texts{file};
  ASSIGN_OR_RETURN(texts.config, config::ReadConfigText(file));
  texts.env = config::ReadEnvText(file).value_or("");
  ASSIGN_OR_RETURN(texts.push, KeptPush(texts));
  return config::RedactedLines(texts, app::HarmlessKeysOfKinds());
}

Result<Json> Findings(const Common& common, bool offline) {
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig(common));
  Json all = Json::array();
  sources::Findings findings([&](const sources::Finding& finding) {
    all.push_back({{"subject", finding.subject},
                   {"check", finding.check},
                   {"result", finding.result_name()},
                   {"detail", finding.detail}});
  });
  if (!offline) CheckEverything(config, findings);
  return all;
}

Result<Json> Messages(const config::Outline& outline) {
  wire::Command command;
  command.mutable_list_messages();
  Json messages = Json::array();
  RETURN_IF_ERROR(control::RunCommand(outline.wal, command, [&](const wire::Reply& reply) {
    messages.push_back(reply.message());
    return Ok();
  }));
  return messages;
}

}  // namespace

Status WriteSupportBundle(const Common& common, const std::string& file, bool offline) {
  RETURN_IF_ERROR(FindConfig(common).status());
  if (file != "-" && std::filesystem::exists(std::filesystem::symlink_status(file)))
    return Fail(Code::kAlreadyExists, "{} exists; name another file", Printable(file));
  const Result<config::Outline> outline = LoadOutline(common);
  const Json bundle = {
      {"written_at", FormatMicros(SystemClock().WallMicros())},
      {"versions", Versions()},
      {"config", OrError(RedactedConfig(common))},
      {"status", OrError(outline.ok() ? FetchReport(common, *outline) : outline.status())},
      {"messages", OrError(outline.ok() ? Messages(*outline) : outline.status())},
      {"check", OrError(Findings(common, offline))}};
  const std::string text = bundle.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
  if (file == "-") return Print(text);
  RETURN_IF_ERROR(ReplaceFile(std::filesystem::absolute(file), text));
  return Print(fmt::format(
      "Wrote {}. It has no secret and no event content, but it names hosts, tables and topics.\n",
      Printable(file)));
}

}  // namespace forebay::cli
