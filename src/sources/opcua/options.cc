#include "sources/opcua/options.h"

#include <algorithm>

#include "base/text.h"
#include "config/readers.h"
#include "sources/opcua/certificates.h"
#include "sources/tags/tag_list.h"

namespace forebay::opcua {
namespace {

constexpr config::Range kSamplingMillis = {0, 3'600'000};
constexpr config::Range kQueueSizes = {1, 1'000'000};

void ReadEndpoint(config::Section& section, Options& options) {
  constexpr int kUsualPort = 4840;
  const auto text = section.Require("endpoint");
  if (!text) return;
  net::Url url = net::ParseUrl(*text, "opc.tcp").value_or(net::Url());
  if (url.scheme != "opc.tcp" || !url.query.empty())
    return section.Mistake(
        "endpoint", "expected opc.tcp://HOST[:PORT][/PATH]; a login goes in username and password");
  if (url.port == 0) url.port = kUsualPort;
  options.endpoint = url.Base() + (text->ends_with('/') ? "/" : "");
  options.host = url.host;
  options.port = url.port;
}

void ReadPin(config::Section& section, Options& options) {
  if (const auto file = section.ReadFileContent("server_certificate_file")) {
    if (const Result<std::string> der = FirstCertificate(*file); der.ok()) {
      options.server_fingerprint = Fingerprints(*der).sha256;
    } else {
      section.Mistake("server_certificate_file", Message(der.status()));
    }
  }
  if (!section.Has("server_fingerprint")) return;
  if (section.Has("server_certificate_file"))
    return section.Mistake("server_fingerprint", "give this or server_certificate_file, not both");
  const auto text = section.Require("server_fingerprint");
  options.server_fingerprint = ParseFingerprint(text.value_or(""));
  if (text && options.server_fingerprint.empty())
    section.Mistake("server_fingerprint",
                    "expected the 64 hexadecimal digits of a SHA-256, or the 40 of a SHA-1");
}

// The key may be in the certificate's file.
KeyFiles ReadKeyFiles(config::Section& section, const std::string& whose) {
  KeyFiles files;
  section.ReadFileName(whose + "_certificate_file", files.certificate);
  files.key = files.certificate;
  section.ReadFileName(whose + "_key_file", files.key);
  if (section.Has(whose + "_key_file") && !section.Has(whose + "_certificate_file"))
    section.Mistake(whose + "_certificate_file", "missing; a key needs its certificate");
  return files;
}

void ReadSecurity(config::Section& section, Options& options) {
  section.Read("security", {"sign_and_encrypt", "sign", "none"}, options.security);
  section.Read("allow_plaintext", options.allows_plaintext);
  options.allows_plaintext |= options.host.empty() || net::IsLoopback(options.host);
  if (options.security == Security::kNone && !options.allows_plaintext)
    section.Mistake("security",
                    "anyone on the network could read or forge the values; use sign_and_encrypt, "
                    "or set allow_plaintext = true");
  ReadPin(section, options);
  options.client = ReadKeyFiles(section, "client");
  options.user = ReadKeyFiles(section, "user");
  std::string password;
  section.Read("username", options.username);
  section.Read("password", password);
  options.password = password;
  if (!password.empty() && options.username.empty())
    section.Mistake("username", "missing; a password needs one");
  if (!options.username.empty() && !options.user.certificate.empty())
    section.Mistake("username", "log in with this or with user_certificate_file, not both");
}

// Enough for the recovery window, within what a server can be expected to spare.
std::uint32_t QueueSizeFor(Duration sampling_interval, Duration window) {
  return std::clamp<std::int64_t>(window / std::max<Duration>(sampling_interval, 1ms), 10, 10'000);
}

void ReadTags(config::Section& section, Options& options) {
  Duration usual_sampling = 1s;
  section.ReadMillis("sampling_interval_ms", kSamplingMillis, usual_sampling);
  std::int64_t usual_queue = 0;
  if (section.Has("queue_size")) section.Read("queue_size", kQueueSizes, usual_queue);
  auto tags = std::make_shared<std::vector<Tag>>();
  const auto take = [&](const tags::TagEntry& entry) {
    Result<NodeName> node = NodeName::Parse(entry.Text("node"));
    if (!node.ok()) return entry.mistake(Message(node.status()));
    const Duration sampling = std::chrono::milliseconds(
        entry.Integer("sampling_interval_ms", kSamplingMillis).value_or(Millis(usual_sampling)));
    const auto queue =
        static_cast<std::uint32_t>(entry.Integer("queue_size", kQueueSizes).value_or(usual_queue));
    tags->push_back({entry.name, entry.Text("node"), *std::move(node), sampling,
                     queue != 0 ? queue : QueueSizeFor(sampling, options.recovery_window)});
  };
  tags::ReadTagList(section,
                    {.names = {"node", "sampling_interval_ms", "queue_size"},
                     .short_form = "node",
                     .notes = {kBrowsedColumns.begin() + 2, kBrowsedColumns.end()}},
                    take);
  options.tags = std::move(tags);
}

}  // namespace

void ReadOptions(config::Section& section, const net::Route& /*route*/, config::Source& source) {
  Options options;
  ReadEndpoint(section, options);
  ReadSecurity(section, options);
  section.ReadMillis("publishing_interval_ms", {10, 60'000}, options.publishing_interval);
  section.ReadSeconds("recovery_window_seconds", {10, 604'800}, options.recovery_window);
  section.ReadMillis("operation_timeout_ms", {100, 120'000}, options.operation_timeout);
  section.Read("fill_from_history", options.fill_from_history);
  ReadTags(section, options);
  source.scope = {"", source.name};
  source.options = std::move(options);
}

bool RotateCredentials(const config::Source& running, const config::Source& next) {
  const auto& now = running.as<Options>();
  const auto& then = next.as<Options>();
  if (now.endpoint != then.endpoint || now.username != then.username) return false;
  now.password.Rotate(then.password.get());
  return true;
}

}  // namespace forebay::opcua
