#include "sources/mqtt/broker/login.h"

#include "base/crypto.h"

namespace forebay::mqtt::broker {
namespace {

constexpr std::size_t kLongestClientId = 256;

Admission Identify(const Options& options, const Connect& connect,
                   const std::string& certified_name) {
  if (options.users.empty()) return {};
  if (const User* user = options.FindUser(certified_name); user != nullptr && !user->password)
    return {certified_name};
  const User* const user = options.FindUser(connect.user);
  if (user == nullptr && !certified_name.empty())
    return {"", Reason::kBadLogin,
            fmt::format("its certificate is for {}, who is no user without a password",
                        Abridged(certified_name))};
  if (user == nullptr)
    return {"", Reason::kBadLogin,
            connect.user.empty() ? "it gave no user name" : "its user is not in the config"};
  if (!user->password) return {connect.user, Reason::kBadLogin, "that user logs in by certificate"};
  if (connect.password && SecretsEqual(*connect.password, *user->password)) return {connect.user};
  return {connect.user, Reason::kBadLogin,
          connect.password ? "its password is wrong" : "it gave no password"};
}

}  // namespace

std::string Abridged(std::string_view topic) {
  constexpr std::size_t kLongest = 100;
  return std::string(topic.substr(0, kLongest)) + (topic.size() > kLongest ? "..." : "");
}

Admission LogIn(const Options& options, Version version, const Connect& connect,
                const std::string& certified_name) {
  Admission admission = Identify(options, connect, certified_name);
  if (admission.reason != Reason::kSuccess) return admission;
  if (connect.client_id.size() > kLongestClientId)
    return {admission.user, Reason::kBadClientId, "its client id is over 256 bytes"};
  if (connect.client_id.empty() && version == Version::k311 && !connect.clean_start)
    return {admission.user, Reason::kBadClientId,
            "it wants a lasting session, and has no client id"};
  if (connect.will &&
      !options.FindUser(admission.user)->MayPublish(connect.will->publish.message.topic))
    return {admission.user, Reason::kNotAuthorized,
            "its will is for a topic that it may not publish to, " +
                Abridged(connect.will->publish.message.topic)};
  return admission;
}

}  // namespace forebay::mqtt::broker
