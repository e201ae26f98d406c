#include "sources/mqtt/options.h"

#include <algorithm>

#include "base/text.h"
#include "config/readers.h"
#include "sources/mqtt/topics.h"

namespace forebay::mqtt {
namespace {

constexpr std::size_t kMaxTopics = 256;

void ReadBroker(config::Section& section, Options& mqtt) {
  const auto text = section.Require("broker");
  if (!text) return;
  const net::Url url = net::ParseUrl(*text, "none").value_or(net::Url());
  mqtt.tls = url.scheme == "mqtts" || url.scheme == "ssl" || url.scheme == "tls";
  if ((!mqtt.tls && url.scheme != "mqtt" && url.scheme != "tcp") || !url.path.empty())
    return section.Mistake(
        "broker",
        "expected mqtt://HOST[:PORT], or mqtts:// for TLS; a login goes in username and password");
  mqtt.host = url.host;
  mqtt.port = url.port != 0 ? url.port : mqtt.tls ? 8883 : 1883;
}

void ReadTopics(config::Section& section, std::vector<std::string>& topics) {
  const config::Node* node = section.Find("topics");
  if (node == nullptr)
    return section.Mistake("topics", R"(missing; list the topic filters, as in ["plant/#"])");
  const bool list = node->kind == config::Node::Kind::kArray;
  for (const config::Node& item : list ? node->children : std::vector{*node}) {
    const auto filter = section.Text(item);
    if (filter && !IsValidFilter(*filter))
      section.Mistake(item,
                      "not a topic filter: + and # each take a whole level, and # only the last");
    if (filter && std::ranges::count(topics, *filter) == 0) topics.push_back(*filter);
  }
  if (list && (node->children.empty() || topics.size() > kMaxTopics))
    section.Mistake(*node, "must have 1 to 256 filters");
}

void ReadLogin(config::Section& section, Options& mqtt) {
  std::string password;
  bool allow_plaintext = false;
  section.Read("username", mqtt.username);
  section.Read("password", password);
  section.Read("allow_plaintext", allow_plaintext);
  mqtt.password = password;
  if (mqtt.username.size() > kMaxTextBytes)
    section.Mistake("username", "must be at most 65,535 bytes");
  if (password.size() > kMaxTextBytes) section.Mistake("password", "must be at most 65,535 bytes");
  if (!password.empty() && mqtt.username.empty())
    section.Mistake("username", "missing; a password needs one");
  if (!password.empty() && !mqtt.tls && !mqtt.host.empty() && !net::IsLoopback(mqtt.host) &&
      !allow_plaintext)
    section.Mistake("broker",
                    "the password would cross the network in the clear; use mqtts://, or set "
                    "allow_plaintext = true");
  config::ReadRoots(section, mqtt.route);
  section.ReadFileName("client_certificate_file", mqtt.client_certificate_file);
  mqtt.client_key_file = mqtt.client_certificate_file;
  if (section.Has("client_key_file") && !section.Has("client_certificate_file"))
    section.Mistake("client_certificate_file", "missing; a key needs its certificate");
  section.ReadFileName("client_key_file", mqtt.client_key_file);
  for (const char* key : {"ca_file", "client_certificate_file"}) {
    if (section.Has(key) && !mqtt.tls && !mqtt.host.empty())
      section.Mistake(key, "applies only to an mqtts:// broker");
  }
}

}  // namespace

std::string Options::address() const { return net::HostAndPort(host, port); }

void ReadOptions(config::Section& section, const net::Route& route, config::Source& source) {
  Options mqtt{.route = route.WithoutProxy()};
  ReadBroker(section, mqtt);
  ReadTopics(section, mqtt.topics);
  ReadLogin(section, mqtt);
  section.Read("mqtt_version", {"5", "3.1.1"}, mqtt.version);
  section.Read("client_id", mqtt.client_id);
  if (mqtt.client_id != Printable(mqtt.client_id) || mqtt.client_id.size() > 256)
    section.Mistake("client_id", "must be at most 256 printable characters");
  section.ReadSeconds("keepalive_seconds", {5, 3600}, mqtt.keepalive);
  section.Read("request_rebirth", mqtt.request_rebirth);
  section.ReadSeconds("rebirth_interval_seconds", {5, 86'400}, mqtt.rebirth_interval);
  if (section.Has("rebirth_interval_seconds") && !mqtt.request_rebirth)
    section.Mistake("rebirth_interval_seconds", "does not apply with request_rebirth = false");
  source.scope = {"", source.name};
  source.options = std::move(mqtt);
}

bool RotateCredentials(const config::Source& running, const config::Source& next) {
  const auto& now = running.as<Options>();
  const auto& then = next.as<Options>();
  // Here a client_id is no credential. It names the session, and a new one restarts the source.
  if (now.address() != then.address() || now.username != then.username ||
      now.client_id != then.client_id)
    return false;
  now.password.Rotate(then.password.get());
  return true;
}

void CheckBeside(config::Section& section, const config::Source& source,
                 const config::Source& earlier) {
  const auto& mine = source.as<Options>();
  const auto& theirs = earlier.as<Options>();
  if (!mine.client_id.empty() && mine.client_id == theirs.client_id &&
      mine.address() == theirs.address())
    section.Mistake(
        "client_id",
        fmt::format("source {} has the same, and the two would evict each other", earlier.name));
}

}  // namespace forebay::mqtt
