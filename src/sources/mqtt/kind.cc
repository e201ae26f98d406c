// A source with `listen` is the broker, and any other is a broker's client. This file only chooses.
#include "sources/mqtt/kind.h"

#include "base/text.h"
#include "config/section.h"
#include "sources/mqtt/broker/check.h"
#include "sources/mqtt/broker/recorder.h"
#include "sources/mqtt/broker/roster.h"
#include "sources/mqtt/broker/router.h"
#include "sources/mqtt/broker/source.h"
#include "sources/mqtt/client/check.h"
#include "sources/mqtt/client/producer.h"
#include "sources/mqtt/client/source.h"
#include "sources/mqtt/messages/event.h"
#include "sources/mqtt/messages/topics.h"
#include "sources/mqtt/setup.h"

namespace forebay::mqtt {
namespace {

bool IsBroker(const config::Source& source) { return source.listen.has_value(); }

void ReadEither(config::Section& section, const net::Route& route, config::Source& source) {
  section.Has("listen") ? broker::ReadOptions(section, source)
                        : ReadOptions(section, route, source);
}

// A broker takes new passwords as it takes any other change, and keeps its connections.
bool RotateEither(const config::Source& running, const config::Source& next) {
  return !IsBroker(running) && !IsBroker(next) && RotateCredentials(running, next);
}

void CheckEitherBeside(config::Section& section, const config::Source& source,
                       const config::Source& earlier) {
  if (!IsBroker(source) && !IsBroker(earlier)) return CheckBeside(section, source, earlier);
  if (source.listen == earlier.listen && source.listen->port != 0)
    section.Mistake("listen",
                    fmt::format("source {} listens there too; one source can fill several "
                                "tables with `routes`",
                                earlier.name));
}

Result<std::unique_ptr<relay::Source>> StartEither(const sources::Services& services,
                                                   const config::Source& source) {
  return IsBroker(source) ? broker::StartSource(services, source) : StartSource(services, source);
}

bool EitherContinues(const config::Source& source, const relay::SourceState& state) {
  return IsBroker(source) ? broker::Continues(source, state) : Continues(source, state);
}

// It is no mistake, since a backlog may be from an earlier subscription.
void WarnOfTopicsNotLogged(const config::Source& source, const Logging& logging,
                           sources::Findings& findings) {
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
      if (std::ranges::none_of(logging.topics, overlaps))
        findings.Warn("condition", wanted.text + " matches no topic that the source subscribes to",
                      "Mend the condition, or add that filter to `topics`.");
    }
  }
}

void CheckEither(const config::Source& source, const sources::LocalRelay& local,
                 sources::Findings& findings) {
  if (IsBroker(source)) {
    WarnOfTopicsNotLogged(source, source.as<broker::Options>().logging, findings);
    return broker::Check(source.as<broker::Options>(), local, findings);
  }
  WarnOfTopicsNotLogged(source, source.as<Options>().logging, findings);
  Check(source.as<Options>(), findings);
}

Result<sources::Heard> OverhearEither(const config::Source& source, Duration span) {
  if (!IsBroker(source)) return Overhear(source.as<Options>(), span);
  // A message at QoS 0 that it took would be gone.
  return Fail(Code::kFailedPrecondition,
              "the relay is the broker, so devices reach it only once it runs");
}

// How `send` reaches the running relay, as a user who has a password and may publish to `topic`.
Result<Options> ClientOf(const broker::Options& relay, const std::string& topic) {
  const std::string& host = relay.listen.host;
  Options client{.host = host == "0.0.0.0" || host == "::" ? "localhost" : host,
                 .port = relay.listen.port,
                 .tls = !relay.certificate_file.empty(),
                 .route = {.ca_file = relay.certificate_file},
                 .is_this_relay = true};
  if (relay.users.empty()) return client;
  for (const auto& [name, user] : relay.users) {
    if (!user.password || !user.MayPublish(topic)) continue;
    client.username = name;
    client.password = *user.password;
    return client;
  }
  return Fail(Code::kFailedPrecondition,
              "no user with a password may publish to {}; choose another --topic",
              Printable(topic));
}

// A topic that is logged, and that some user with a password may publish to if there is one.
std::string UsualTopicOf(const broker::Options& relay) {
  for (const auto& [name, user] : relay.users) {
    for (const std::string& rule : user.password ? user.publish : std::vector<std::string>()) {
      if (relay.Logs(ExampleTopic(rule))) return ExampleTopic(rule);
    }
  }
  return ExampleTopic(relay.logging.topics.front());
}

Result<std::unique_ptr<relay::Producer>> OpenEitherProducer(const config::Source& source,
                                                            const sources::SendOptions& send) {
  if (!send.connection_string.empty()) return Invalid("an MQTT source takes no connection string");
  std::string topic = send.flags.at("topic");
  if (!IsBroker(source)) {
    const auto& options = source.as<Options>();
    return OpenProducer(options,
                        topic.empty() ? ExampleTopic(options.logging.topics.front()) : topic);
  }
  const auto& relay = source.as<broker::Options>();
  if (topic.empty()) topic = UsualTopicOf(relay);
  if (!relay.Logs(topic))
    return Invalid("that topic matches none of the source's `topics`, so it would not be logged");
  ASSIGN_OR_RETURN(const Options client, ClientOf(relay, topic));
  return OpenProducer(client, topic);
}

}  // namespace

sources::Kind MakeKind() {
  return {.config = {.name = "mqtt",
                     .raw_columns = RawColumns(),
                     .origin_columns = {{"topic", "topic"},
                                        {"user", "user", /*only_if_seen=*/true},
                                        {"client_id", "client_id", true}},
                     .read = &ReadEither,
                     .rotate = &RotateEither,
                     .find_column = &FindColumn,
                     .check_beside = &CheckEitherBeside},
          .envelope = &MakeEnvelope,
          .start = &StartEither,
          .check = &CheckEither,
          .producer = &OpenEitherProducer,
          .continues = &EitherContinues,
          .listen = &broker::OpenListener,
          .overhear = &OverhearEither,
          .title = "MQTT",
          .setup = MakeSetup(),
          .send_flags = {{"topic", "publish here; default: a topic that the first filter matches",
                          "topics"}},
          .counters = {kUnresolvedAliases, kUnknownSigns, kSequenceGaps, broker::kRefusedClients,
                       broker::kNotPassedOn, broker::kNotRetained},
          .harmless_keys = {"topics", "publish", "subscribe", "max_packet_size"}};
}

}  // namespace forebay::mqtt
