#include "sources/mqtt/kind.h"

#include "base/crypto.h"
#include "base/text.h"
#include "sources/mqtt/call.h"
#include "sources/mqtt/event.h"
#include "sources/mqtt/message_store.h"
#include "sources/mqtt/producer.h"
#include "sources/mqtt/setup.h"
#include "sources/mqtt/source.h"
#include "sources/mqtt/subscriptions.h"
#include "sources/mqtt/topics.h"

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

// It is no mistake, since a backlog may be from an earlier subscription.
void WarnOfTopicsNotSubscribed(const config::Source& source, sources::Findings& findings) {
  const config::Routing& routing = source.rows.routing;
  config::Comparisons entries = routing.drop_when.value_or(config::Comparisons());
  for (const config::Routing::Route& route : routing.routes)
    entries.insert(entries.end(), route.when.begin(), route.when.end());
  for (const config::Comparison& entry : entries) {
    if (entry.fact.key != "topic" || !entry.fact.group.empty() ||
        entry.op != config::Comparison::Operator::kIs)
      continue;
    for (const config::Wanted& wanted : entry.values) {
      const auto overlaps = [&](const std::string& filter) { return Overlap(filter, wanted.text); };
      if (std::ranges::none_of(source.as<Options>().topics, overlaps))
        findings.Warn("condition", wanted.text + " matches no topic that the source subscribes to",
                      "Mend the condition, or add that filter to `topics`.");
    }
  }
}

void Check(const config::Source& source, const sources::LocalRelay& /*local*/,
           sources::Findings& findings) {
  const auto& options = source.as<Options>();
  WarnOfTopicsNotSubscribed(source, findings);
  if (!findings.CheckConnection({options.host, options.port, /*tls=*/false})) return;
  const auto call = Call::Connect(options, {fmt::format("fbcheck{:016x}", RandomSeed())});
  if (!findings.Expect("login", call.status(), "accepted")) return;
  for (const std::string& filter : options.topics) {
    if (IsShared(filter)) {
      findings.Pass("topic",
                    filter + " is not tried, since that would take messages from its group");
    } else {
      findings.Expect("topic", TrySubscription(**call, filter), filter + " is granted at QoS 1");
    }
  }
}

// A session of its own gets copies. In a shared group it would take messages from the others.
Result<sources::Heard> Overhear(const config::Source& source, Duration span) {
  const auto& options = source.as<Options>();
  ASSIGN_OR_RETURN(const auto call,
                   Call::Connect(options, {fmt::format("fbinit{:016x}", RandomSeed())}));
  std::map<int, std::string> filters;  // by request
  for (const std::string& topic : options.topics) {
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

}  // namespace

sources::Kind MakeKind() {
  return {.config = {.name = "mqtt",
                     .raw_columns = RawColumns(),
                     .origin_columns = {{"topic", "topic"}},
                     .read = &ReadOptions,
                     .rotate = &RotateCredentials,
                     .find_column = &FindColumn,
                     .check_beside = &CheckBeside},
          .envelope = &MakeEnvelope,
          .start = &StartSource,
          .check = &Check,
          .producer = &OpenProducer,
          .continues = &Continues,
          .overhear = &Overhear,
          .title = "MQTT",
          .setup = MakeSetup(),
          .send_flags = {{"topic", "publish here; default: a topic that the first filter matches",
                          "topics"}},
          .counters = {kUnresolvedAliases, kUnknownSigns, kSequenceGaps},
          .harmless_keys = {"topics"}};
}

}  // namespace forebay::mqtt
