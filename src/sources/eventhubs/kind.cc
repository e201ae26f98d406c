#include "sources/eventhubs/kind.h"

#include "base/text.h"
#include "sources/eventhubs/check.h"
#include "sources/eventhubs/describe.h"
#include "sources/eventhubs/envelope.h"
#include "sources/eventhubs/producer.h"
#include "sources/eventhubs/setup.h"
#include "sources/eventhubs/source.h"

namespace forebay::eventhubs {
namespace {

std::vector<config::EnvelopeColumn> RawColumns() {
  using config::ColumnOfKind;
  using config::Fact;
  using config::Identity;
  using config::PlainColumn;
  using config::ScopeColumn;
  using Type = config::ColumnType::Kind;
  return {Identity(ScopeColumn("namespace", 0)),
          Identity(ScopeColumn("event_hub_name", 1)),
          ScopeColumn("consumer_group", 2),
          Identity(PlainColumn("partition_id", Fact::kPartition)),
          ColumnOfKind("offset"),
          Identity(PlainColumn("sequence_number", Fact::kSequence, Type::kBigInt)),
          Identity(ColumnOfKind("enqueued_time", Type::kTimestamp)),
          ColumnOfKind("partition_key"),
          ColumnOfKind("content_type"),
          PlainColumn("body", Fact::kBody),
          PlainColumn("body_encoding", Fact::kBodyEncoding),
          ColumnOfKind("properties"),
          ColumnOfKind("system_properties"),
          PlainColumn("ingested_at", Fact::kIngestedAt, Type::kTimestamp)};
}

Result<std::unique_ptr<relay::Producer>> ProducerFor(const config::Source& source,
                                                     const sources::SendOptions& send) {
  Options options = source.as<Options>();
  std::string credential = send.connection_string;
  if (credential.empty() &&
      Lower(send.default_connection_string).find("sb://") != std::string::npos)
    credential = send.default_connection_string;
  if (!credential.empty()) {
    const auto access = ParseHubAccess(credential, options.access.hub, options.allow_plaintext);
    if (!access.ok()) return Within("--connection-string", access.status());
    if (access->websockets) options.transport = Transport::kWebSocket;
    options.access = *access;
    options.entra.reset();
  }
  return OpenProducer(options, {send.flags.at("partition"), send.flags.at("partition-key")});
}

Result<relay::HubFacts> Describe(const config::Source& source, const std::string& partition,
                                 std::optional<relay::TimeSearch> search) {
  const auto& options = source.as<Options>();
  if (search && options.exclusive) search->otherwise = 0;
  return DescribeHub(options, partition, search);
}

}  // namespace

sources::Kind MakeKind() {
  return {.config = {.name = "eventhubs",
                     .replayable = true,
                     .raw_columns = RawColumns(),
                     .column_advice = kColumnAdvice,
                     .origin_columns = {{"partition_key", "partition_key", /*only_if_seen=*/true},
                                        {"iothub-connection-device-id", "iothub_device_id",
                                         /*only_if_seen=*/true}},
                     .read = &ReadOptions,
                     .rotate = &RotateCredentials,
                     .find_column = &FindProperty},
          .envelope = &MakeEnvelope,
          .start = &StartSource,
          .check = &Check,
          .producer = &ProducerFor,
          .describe = &Describe,
          .overhear = &Overhear,
          .title = "Event Hubs",
          .setup = MakeSetup(),
          .send_flags = {{"partition", "send to this partition", "partitions"},
                         {"partition-key", "route by this key", "partitions", "partition"}},
          .harmless_keys = {"consumer_group", "event_hub_name", "on_gap", "partitions",
                            "start_mode", "start_time", "transport"}};
}

}  // namespace forebay::eventhubs
