#include "sources/certificate_setup.h"

#include "base/text.h"
#include "net/url.h"

namespace forebay::sources {
namespace {

// Empty unless other machines can reach the source.
std::string PublicAddress(const Answers& answers) {
  if (answers.Of("listen").empty()) return "";
  const std::string host = net::ParseUrl(answers.Of("listen"), "http").value_or(net::Url()).host;
  return net::IsLoopback(host) ? "" : host;
}

bool WantsCertificate(const Answers& answers) {
  return IsPublic(answers) && answers.Of("certificate") == "yes";
}

}  // namespace

bool IsPublic(const Answers& answers) { return !PublicAddress(answers).empty(); }

std::vector<Question> CertificateQuestions(const std::string& secret) {
  return {{.flag = "certificate",
           .key = "certificate",
           .prompt = fmt::format("For senders on other machines: make a certificate for TLS (yes), "
                                 "or let the {} cross the network in the clear (no)",
                                 secret),
           .usual = "yes",
           .yes_or_no = true,
           .applies = &IsPublic},
          {.flag = "certificate-names",
           .key = "certificate-names",
           .prompt = "Names or addresses for it besides this machine's own, with commas between "
                     "them, or none",
           .optional = true,
           .applies = &WantsCertificate,
           .worth_asking = &Never}};
}

std::optional<WantedCertificate> CertificateToMake(const Answers& answers) {
  if (!WantsCertificate(answers)) return std::nullopt;
  WantedCertificate wanted{PublicAddress(answers)};
  const std::string list = answers.Of("certificate-names");
  for (const std::string_view name : Split(list, ',')) {
    if (!Trim(name).empty()) wanted.names.emplace_back(Trim(name));
  }
  return wanted;
}

std::string TlsKeysText(const Answers& answers, const std::string& secret) {
  if (WantsCertificate(answers))
    return fmt::format("certificate_file = {}    # senders must trust it\nkey_file = {}\n",
                       Quoted(kCertificateFile), Quoted(kKeyFile));
  if (!IsPublic(answers)) return "";
  return fmt::format("allow_plaintext = true    # anyone on the network can read the {}\n", secret);
}

}  // namespace forebay::sources
