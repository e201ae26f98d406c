#include "sources/mqtt/client/check.h"

#include "base/crypto.h"
#include "sources/mqtt/client/call.h"
#include "sources/mqtt/client/subscriptions.h"
#include "sources/mqtt/messages/event.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt {
namespace {

Status TrySubscription(Call& call, const std::string& filter) {
  const int request = call.client().Subscribe({filter});
  for (const Instant deadline = Now() + sources::kCheckTimeout; Now() < deadline;) {
    const Client::Inbox inbox = call.Read();
    for (const auto& [id, code] : inbox.answers) {
      if (id == request) return ExplainGrant(filter, code);
    }
    RETURN_IF_ERROR(inbox.ended);
  }
  return Fail(Code::kDeadlineExceeded, "the broker does not answer a subscription");
}

}  // namespace

void Check(const Options& options, sources::Findings& findings) {
  if (!findings.CheckConnection({options.host, options.port, /*tls=*/false})) return;
  const auto call = Call::Connect(options, {fmt::format("fbcheck{:016x}", RandomSeed())});
  if (!findings.Expect("login", call.status(), "accepted")) return;
  for (const std::string& filter : options.logging.topics) {
    if (IsShared(filter)) {
      findings.Pass("topic",
                    filter + " is not tried, since that would take messages from its group");
    } else {
      findings.Expect("topic", TrySubscription(**call, filter), filter + " is granted at QoS 1");
    }
  }
}

// A session of its own gets copies. In a shared group it would take messages from the others.
Result<sources::Heard> Overhear(const Options& options, Duration span) {
  ASSIGN_OR_RETURN(const auto call,
                   Call::Connect(options, {fmt::format("fbinit{:016x}", RandomSeed())}));
  std::map<int, std::string> filters;  // by request
  for (const std::string& topic : options.logging.topics) {
    const std::string filter(WithoutGroup(topic));
    filters[call->client().Subscribe({.filter = filter, .qos = 0, .wants_retained = true})] =
        filter;
  }
  sources::Heard heard;
  for (const Instant deadline = Now() + span; Now() < deadline && !heard.enough();) {
    const Client::Inbox inbox = call->Read();
    for (const auto& [request, code] : inbox.answers) {
      if (code >= 128) return ExplainGrant(filters[request], code);
    }
    for (const MqttMessage& message : inbox.messages) heard.Add(Encode("init", message));
    RETURN_IF_ERROR(inbox.ended);
  }
  return heard;
}

}  // namespace forebay::mqtt
