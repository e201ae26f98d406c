#include "sources/http/setup.h"

#include "base/text.h"
#include "net/url.h"

namespace forebay::http {
namespace {

// Empty unless other machines can reach the source.
std::string PublicAddress(const sources::Answers& answers) {
  if (!answers.contains("listen")) return "";
  const std::string host = net::ParseUrl(answers.Of("listen"), "http").value_or(net::Url()).host;
  return net::IsLoopback(host) ? "" : host;
}

bool IsPublic(const sources::Answers& answers) { return !PublicAddress(answers).empty(); }

bool WantsCertificate(const sources::Answers& answers) {
  return IsPublic(answers) && answers.Of("certificate") == "yes";
}

std::optional<sources::WantedCertificate> CertificateFor(const sources::Answers& answers) {
  if (!WantsCertificate(answers)) return std::nullopt;
  sources::WantedCertificate wanted{PublicAddress(answers)};
  const std::string list = answers.Of("certificate-names");
  for (const std::string_view name : Split(list, ',')) {
    if (!Trim(name).empty()) wanted.names.emplace_back(Trim(name));
  }
  return wanted;
}

std::string SectionText(const sources::Answers& answers) {
  std::string text =
      answers.Line("listen", "listen", "POST /events") +
      "token = \"${FOREBAY_HTTP_TOKEN}\"    # senders give it as Authorization: Bearer\n";
  if (WantsCertificate(answers)) {
    text +=
        fmt::format("certificate_file = {}    # senders must trust it\nkey_file = {}\n",
                    sources::Quoted(sources::kCertificateFile), sources::Quoted(sources::kKeyFile));
  } else if (IsPublic(answers)) {
    text += "allow_plaintext = true    # anyone on the network can read the token\n";
  }
  return text;
}

}  // namespace

sources::Setup MakeSetup() {
  return {.questions = {{"listen", "listen", "Where to listen for POST /events", "127.0.0.1:8080"},
                        {.flag = "certificate",
                         .key = "certificate",
                         .prompt = "For senders on other machines: make a certificate for TLS "
                                   "(yes), or let the token cross the network in the clear (no)",
                         .usual = "yes",
                         .yes_or_no = true,
                         .applies = &IsPublic},
                        {.flag = "certificate-names",
                         .key = "certificate-names",
                         .prompt = "Names or addresses for it besides this machine's own, with "
                                   "commas between them, or none",
                         .optional = true,
                         .applies = &WantsCertificate,
                         .worth_asking = &sources::Never}},
          .config_text = &SectionText,
          .random_variable = "FOREBAY_HTTP_TOKEN",
          .certificate = &CertificateFor};
}

}  // namespace forebay::http
