#include "sources/queue/kind.h"

#include <thread>

#include "base/text.h"
#include "net/url.h"
#include "sources/queue/access.h"
#include "sources/queue/client.h"
#include "sources/queue/event.h"
#include "sources/queue/producer.h"
#include "sources/queue/setup.h"
#include "sources/queue/source.h"

namespace forebay::queue {
namespace {

std::vector<config::EnvelopeColumn> RawColumns() {
  using config::ColumnOfKind;
  using config::Fact;
  using config::Identity;
  using config::PlainColumn;
  using config::ScopeColumn;
  using Type = config::ColumnType::Kind;
  config::EnvelopeColumn id = Identity(ColumnOfKind("message_id"));
  id.names_event = true;
  return {Identity(ScopeColumn("account_name", 0)),
          Identity(ScopeColumn("queue_name", 1)),
          id,
          ColumnOfKind("enqueued_time", Type::kTimestamp, "insertion_time"),
          ColumnOfKind("expiration_time", Type::kTimestamp),
          ColumnOfKind("dequeue_count", Type::kBigInt),
          PlainColumn("body", Fact::kBody),
          PlainColumn("body_encoding", Fact::kBodyEncoding),
          PlainColumn("ingested_at", Fact::kIngestedAt, Type::kTimestamp)};
}

// The log numbers a queue's messages as they arrive. The fleet's views need that number.
Result<config::EnvelopeColumn> FindColumn(const std::string& key) {
  if (!EqualIgnoringCase(key, "sequence_number")) return Status(Code::kNotFound, "");
  return config::PlainColumn("sequence_number", config::Fact::kSequence,
                             config::ColumnType::Kind::kBigInt);
}

void Check(const config::Source& source, const sources::LocalRelay& /*local*/,
           sources::Findings& findings) {
  Options options = source.as<Options>();
  options.operation_timeout = sources::kCheckTimeout;
  if (!options.access.key.get().key.empty()) {
    findings.Warn("key", "an account key opens the whole storage account",
                  "Use a SAS for this queue with the permissions p and u.");
  }
  if (!findings.CheckConnection(net::EndpointOf(options.access.endpoint, options.route))) return;
  const Status tried = Client(options).TryRights();
  const bool absent = tried.code() == Code::kNotFound;
  if (findings.Expect("credential", absent ? Ok() : tried, "may update and delete messages")) {
    findings.Expect("queue", tried, options.name);
  }
}

Result<std::unique_ptr<relay::Producer>> ProducerFor(const config::Source& source,
                                                     const sources::SendOptions& send) {
  Options options = source.as<Options>();
  std::string credential = send.connection_string;
  if (credential.empty() &&
      Lower(send.default_connection_string).find("sb://") == std::string::npos)
    credential = send.default_connection_string;
  if (!credential.empty()) {
    const auto access = ParseQueueAccess(credential, options.allow_plaintext);
    if (!access.ok()) return Within("--connection-string", access.status());
    options.access = *access;
    options.entra.reset();
  }
  return OpenProducer(options, source.rows.message_encoding);
}

Result<sources::Heard> Overhear(const config::Source& source, Duration span) {
  Options options = source.as<Options>();
  options.operation_timeout = sources::kCheckTimeout;
  Client client(options);
  sources::Heard heard;
  for (const Instant deadline = Now() + span;; std::this_thread::sleep_for(500ms)) {
    ASSIGN_OR_RETURN(const std::vector<relay::QueueMessage> messages, client.Peek());
    for (const relay::QueueMessage& message : messages) heard.Add(message.event);
    if (!messages.empty() || Now() >= deadline) return heard;
  }
}

}  // namespace

sources::Kind MakeKind() {
  return {.config = {.name = "queue",
                     .raw_columns = RawColumns(),
                     .origin_columns = {{"insertion_time", "insertion_time"}},
                     .read = &ReadOptions,
                     .read_shape = &ReadShape,
                     .rotate = &RotateCredentials,
                     .find_column = &FindColumn},
          .envelope = &MakeEnvelope,
          .start = &StartSource,
          .check = &Check,
          .producer = &ProducerFor,
          .overhear = &Overhear,
          .title = "Queue Storage",
          .setup = MakeSetup(),
          .harmless_keys = {"message_encoding", "queue_name"}};
}

}  // namespace forebay::queue
