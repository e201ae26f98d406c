#include "sources/mqtt/broker/check.h"

#include <algorithm>

#include "base/text.h"
#include "net/url.h"
#include "sources/mqtt/broker/network.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt::broker {

void Check(const Options& options, const sources::LocalRelay& local, sources::Findings& findings) {
  Options trial = options;
  if (local.running) trial.listen.port = 0;
  findings.Expect(
      "listener", Network::Open(trial).status(),
      options.address() + (local.running ? ", the relay's" : " is free"),
      "Give `listen` a free port on an address of this machine, and check the certificates.");
  if (options.certificate_file.empty() && !net::IsLoopback(options.listen.host))
    findings.Warn("TLS", "passwords and messages cross the network in the clear",
                  "Set certificate_file and key_file.");
  if (options.users.empty())
    return findings.Pass("users", "any program on this machine may connect");
  findings.Pass("users", Counted(std::ssize(options.users), "user") + ", and nobody anonymous");
  for (const std::string& logged : options.logging.topics) {
    const auto feeds_it = [&](const auto& user) {
      return std::ranges::any_of(user.second.publish,
                                 [&](const std::string& rule) { return Overlap(rule, logged); });
    };
    if (std::ranges::none_of(options.users, feeds_it))
      findings.Warn("topic", "no user may publish to " + logged, "Add it to a user's `publish`.");
  }
}

}  // namespace forebay::mqtt::broker
