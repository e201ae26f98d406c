#include "sources/mqtt/kind.h"

#include "base/crypto.h"
#include "base/text.h"
#include "sources/mqtt/client.h"
#include "sources/mqtt/event.h"
#include "sources/mqtt/memo_topics.h"
#include "sources/mqtt/producer.h"
#include "sources/mqtt/source.h"
#include "sources/mqtt/subscriptions.h"
#include "sources/mqtt/topics.h"

namespace forebay::mqtt {
namespace {

Status TrySubscription(Client& client, const std::string& filter) {
  const int request = client.Subscribe({filter});
  for (const Instant deadline = Now() + sources::kCheckTimeout; Now() < deadline;) {
    const Client::Inbox inbox = client.Read(1s);
    for (const auto& [id, code] : inbox.answers) {
      if (id == request) return ExplainGrant(filter, code);
    }
    RETURN_IF_ERROR(inbox.ended);
  }
  return Fail(Code::kDeadlineExceeded, "the broker does not answer a subscription");
}

// It connects under an id of its own, so that it neither evicts the relay nor takes its messages.
void Check(const config::Source& source, const sources::LocalRelay& /*local*/,
           sources::Findings& findings) {
  const auto& options = source.as<Options>();
  if (!findings.CheckConnection({options.host, options.port, /*tls=*/false})) return;
  const auto client = Client::Connect(options, {fmt::format("fbcheck{:016x}", RandomSeed())});
  if (!findings.Expect("login", client.status(), "accepted")) return;
  for (const std::string& filter : options.topics) {
    if (IsShared(filter)) {
      findings.Pass("topic",
                    filter + " is not tried, since that would take messages from its group");
    } else {
      findings.Expect("topic", TrySubscription(**client, filter), filter + " is granted at QoS 1");
    }
  }
  (*client)->Close();
}

}  // namespace

sources::Kind MakeKind() {
  return {.config = {.name = "mqtt",
                     .raw_columns = RawColumns(),
                     .read = &ReadOptions,
                     .rotate = &RotateCredentials,
                     .find_column = &FindColumn,
                     .check_beside = &CheckBeside},
          .envelope = &MakeEnvelope,
          .start = &StartSource,
          .check = &Check,
          .producer = &OpenProducer,
          .has_topics = true,
          .memo_topics = {kBirthsTopic, kNodesTopic, kPacketsTopic, kSubscriptionsTopic}};
}

}  // namespace forebay::mqtt
