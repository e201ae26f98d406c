#include "sources/mqtt/client/options.h"

#include <algorithm>

#include "base/text.h"
#include "config/readers.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt {
namespace {

void ReadBroker(config::Section& section, Options& mqtt) {
  if (!section.Has("broker"))
    return section.Mistake("broker", "missing; name a broker, or set `listen` to be the broker");
  const auto text = section.Require("broker");
  if (!text) return;
  const net::Url url = net::ParseUrl(*text, "none").value_or(net::Url());
  mqtt.tls = url.scheme == "mqtts" || url.scheme == "ssl" || url.scheme == "tls";
  if ((!mqtt.tls && url.scheme != "mqtt" && url.scheme != "tcp") || !url.path.empty())
    return section.Mistake(
        "broker",
        "expected mqtt://HOST[:PORT], or mqtts:// for TLS; a login goes in username and password");
  mqtt.host = url.host;
  mqtt.route.hop.is_local = net::IsOnSite(url.host);
  mqtt.port = url.port != 0 ? url.port : mqtt.tls ? 8883 : 1883;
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
  mqtt.logging = ReadLogging(section);
  ReadLogin(section, mqtt);
  section.Read("mqtt_version", {"5", "3.1.1"}, mqtt.version);
  section.Read("client_id", mqtt.client_id);
  if (mqtt.client_id != Printable(mqtt.client_id) || mqtt.client_id.size() > 256)
    section.Mistake("client_id", "must be at most 256 printable characters");
  section.ReadSeconds("keepalive_seconds", {5, 3600}, mqtt.keepalive);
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
