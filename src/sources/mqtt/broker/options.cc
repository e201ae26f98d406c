#include "sources/mqtt/broker/options.h"

#include <algorithm>

#include "base/text.h"
#include "config/readers.h"
#include "net/url.h"
#include "sources/mqtt/messages/message.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt::broker {
namespace {

bool AnyMatches(const std::vector<std::string>& filters, std::string_view topic) {
  return std::ranges::any_of(filters,
                             [&](const std::string& filter) { return Matches(filter, topic); });
}

void CheckFilters(config::Section& section, const char* key,
                  const std::vector<std::string>& filters) {
  if (std::ranges::any_of(filters, &IsShared))
    section.Mistake(key, "$share/ applies only to a source that subscribes to another broker");
  for (const std::string& filter : filters) {
    for (const std::string_view level : Split(filter, '/')) {
      if (level == "*" || level == "**" || level == "%u" || level == "%c")
        section.Mistake(
            key,
            fmt::format("{} is no wildcard here; write + for one level, or # for the rest", level));
    }
  }
}

User ReadUser(config::Section& section, const Options& options) {
  User user;
  if (section.name().empty() || section.name().size() > 256 ||
      Printable(section.name()) != section.name())
    section.Mistake("", "a user's name is 1 to 256 printable characters");
  if (section.Has("password")) {
    user.password = section.Require("password").value_or("");
  } else if (options.client_ca_file.empty()) {
    section.Mistake(
        "password",
        "missing; a user without one logs in by certificate, which needs client_ca_file");
  }
  for (const auto& [key, filters] :
       {std::pair("publish", &user.publish), std::pair("subscribe", &user.subscribe)}) {
    if (const config::Node* list = section.Find(key)) *filters = ReadFilters(section, *list);
    CheckFilters(section, key, *filters);
  }
  if (!section.Has("publish") && !section.Has("subscribe"))
    section.Mistake(
        "publish", R"(missing; list what the user may publish or subscribe to, as in ["plant/#"])");
  section.RefuseOtherKeys();
  return user;
}

void ReadTls(config::Section& section, Options& options) {
  section.ReadFileName("certificate_file", options.certificate_file);
  section.ReadFileName("key_file", options.key_file);
  section.ReadFileName("client_ca_file", options.client_ca_file);
  if (section.Has("certificate_file") != section.Has("key_file"))
    section.Mistake(section.Has("key_file") ? "certificate_file" : "key_file",
                    "missing; TLS needs both certificate_file and key_file");
  if (section.Has("client_ca_file") && !section.Has("certificate_file"))
    section.Mistake("client_ca_file", "needs TLS; set certificate_file and key_file");
}

void ReadUsers(config::Section& section, Options& options) {
  std::optional<config::Section> users = section.Table("users");
  for (config::Section& user : users ? users->Tables() : std::vector<config::Section>())
    options.users[user.name()] = ReadUser(user, options);
  const bool is_public = options.listen.port != 0 && !net::IsLoopback(options.listen.host);
  if (users && options.users.empty()) {
    section.Mistake("users", "lists nobody");
  } else if (options.users.empty() && is_public) {
    section.Mistake("users", "missing; they are required when listening beyond this machine");
  } else if (options.users.empty() && section.Has("client_ca_file")) {
    section.Mistake("users", "missing; list the common name of each client's certificate");
  }
  bool allow_plaintext = false;
  section.Read("allow_plaintext", allow_plaintext);
  if (is_public && !options.users.empty() && !section.Has("certificate_file") && !allow_plaintext)
    section.Mistake("listen",
                    "passwords would cross the network without TLS; set certificate_file and "
                    "key_file, or allow_plaintext = true if you mean it");
}

}  // namespace

bool User::MayPublish(std::string_view topic) const {
  return is_anonymous || AnyMatches(publish, topic);
}
bool User::MayReceive(std::string_view topic) const {
  return is_anonymous || AnyMatches(subscribe, topic);
}

bool User::MaySubscribe(std::string_view filter) const {
  return is_anonymous || std::ranges::any_of(subscribe, [&](const std::string& rule) {
           return Overlap(rule, filter);
         });
}

std::string Options::address() const { return net::HostAndPort(listen.host, listen.port); }

bool Options::Logs(std::string_view topic) const { return AnyMatches(logging.topics, topic); }

const User* Options::FindUser(const std::string& name) const {
  static const User kAnonymous{.is_anonymous = true};
  if (users.empty()) return name.empty() ? &kAnonymous : nullptr;
  const auto found = users.find(name);
  return found == users.end() ? nullptr : &found->second;
}

void ReadOptions(config::Section& section, config::Source& source) {
  Options options{.listen = config::ReadListen(section), .logging = ReadLogging(section)};
  CheckFilters(section, "topics", options.logging.topics);
  if (section.Has("broker"))
    section.Mistake(
        "broker",
        "with `listen` the relay is the broker; to subscribe to another too, add a second source");
  for (const char* key : {"username", "password"}) {
    if (section.Has(key)) section.Mistake(key, "with `listen`, each login is an entry of `users`");
  }
  ReadTls(section, options);
  ReadUsers(section, options);
  section.ReadSize("max_packet_size", {1 << 10, kMaxBodyBytes}, options.max_packet_bytes);
  source.scope = {"", source.name};
  source.listen = options.listen;
  source.options = std::move(options);
}

}  // namespace forebay::mqtt::broker
