#include "sources/opcua/setup.h"

#include "base/text.h"
#include "sources/opcua/browse.h"
#include "sources/opcua/certificates.h"
#include "sources/opcua/network_server.h"
#include "sources/tags/tags_file.h"

namespace forebay::opcua {
namespace {

using sources::Answers;

std::string SectionText(const Answers& answers) {
  const bool plain = Lower(answers.Of("security")) == "none";
  return answers.Line("endpoint", "endpoint") + answers.Line("security", "security") +
         (plain ? "allow_plaintext = true\n" : "") +
         answers.Line("server_fingerprint", "server-fingerprint") +
         answers.Line("username", "username") +
         (answers.Of("password").empty() ? "" : "password = \"${OPCUA_PASSWORD}\"\n") +
         answers.Line("tags_file", "tags-file");
}

Result<bool> AskYesOrNo(const sources::Visit& visit, const std::string& question,
                        const char* usual) {
  ASSIGN_OR_RETURN(const std::string answer, visit.ask(question + " yes or no", usual));
  return Lower(answer) == "y" || Lower(answer) == "yes";
}

// Only a person can say whether the certificate that comes over the network is the server's.
Status AskForTrust(const sources::Visit& visit, Answers& answers) {
  ASSIGN_OR_RETURN(const config::Source source, visit.load(answers));
  const auto& options = source.as<Options>();
  if (options.security == Security::kNone || !options.server_fingerprint.empty() || !visit.ask)
    return Ok();
  ASSIGN_OR_RETURN(const auto offer,
                   NetworkServer::Make(source, NetworkServer::Sessions::kBrief)->Discover());
  const Fingerprints shown(offer.certificate);
  visit.say("The server's certificate has " + shown.Describe() + ".");
  ASSIGN_OR_RETURN(const bool trusted,
                   AskYesOrNo(visit, "Does the server's own display show the same?", "no"));
  if (!trusted) return Invalid("its certificate was not confirmed");
  answers["server-fingerprint"] = FormatFingerprint(shown.sha256);
  return Ok();
}

Result<std::int64_t> WriteTags(const sources::Visit& visit, Answers& answers) {
  RETURN_IF_ERROR(AskForTrust(visit, answers));
  ASSIGN_OR_RETURN(const config::Source source, visit.load(answers));
  const std::filesystem::path file = visit.folder / answers.Of("tags-file");
  if (std::filesystem::exists(file)) return -1;
  const std::string node = Lower(answers.Of("browse")) == "all" ? "" : answers.Of("browse");
  return tags::WriteTagsFile(file,
                             [&](const auto& on_line) { return Browse(source, node, on_line); });
}

Result<std::string> Visit(const sources::Visit& visit, Answers& answers) {
  ASSIGN_OR_RETURN(const config::Source source, visit.load(answers));
  const std::string file = (visit.folder / answers.Of("tags-file")).string();
  std::string note;
  if (source.as<Options>().security != Security::kNone) {
    ASSIGN_OR_RETURN(const Identity own, ClientIdentity(source.as<Options>(), source.log_folder));
    note = fmt::format("The server must trust {} (SHA-1 {}).\n", own.file,
                       FormatFingerprint(Fingerprints(own.certificate).sha1));
  }
  // A script connects to nothing unless it asks to.
  Result<std::int64_t> written = Invalid("--browse was not given");
  for (bool again = visit.ask || !answers.Of("browse").empty(); std::exchange(again, false);) {
    written = WriteTags(visit, answers);
    if (written.ok() || !visit.ask) break;
    visit.say(Message(written.status()));
    ASSIGN_OR_RETURN(again, AskYesOrNo(visit, "Try again?", "no"));
  }
  if (written.value_or(-1) >= 0)
    return fmt::format("Wrote {} to {}. Delete the lines that you do not want.\n",
                       Counted(*written, "tag"), file);
  if (std::filesystem::exists(file)) return note;
  return fmt::format(
      "{}There is no {} yet: {}.\nOnce each side trusts the other, write it with: forebay browse "
      "{} --output {}\n",
      note, file, Printable(Message(written.status())), source.name, file);
}

}  // namespace

sources::Setup MakeSetup() {
  return {
      .questions = {{"endpoint", "endpoint", "The machine's address, as in opc.tcp://10.0.0.7:4840",
                     "opc.tcp://127.0.0.1:4840"},
                    {.flag = "security",
                     .key = "security",
                     .prompt = "OPC UA's security: sign_and_encrypt, sign, or none for plaintext",
                     .usual = "sign_and_encrypt"},
                    {.flag = "server-fingerprint",
                     .key = "server_fingerprint",
                     .prompt = "The SHA-256 or SHA-1 of the server's certificate, or none",
                     .optional = true,
                     .worth_asking = &sources::Never},
                    {.flag = "username",
                     .key = "username",
                     .prompt = "The user name at the server, or none",
                     .optional = true},
                    {.flag = "password",
                     .key = "password",
                     .prompt = "Its password, or none",
                     .variable = "OPCUA_PASSWORD",
                     .secret = true,
                     .optional = true,
                     .worth_asking =
                         [](const Answers& answers) { return !answers.Of("username").empty(); }},
                    {.flag = "tags-file",
                     .key = "tags_file",
                     .prompt = "The CSV file that lists the tags",
                     .usual = "tags.csv",
                     .worth_asking = &sources::Never},
                    {.flag = "browse",
                     .prompt = "Write that file from the server's tags below this node, or all",
                     .optional = true,
                     .worth_asking = &sources::Never}},
      .config_text = &SectionText,
      .visit = &Visit};
}

}  // namespace forebay::opcua
