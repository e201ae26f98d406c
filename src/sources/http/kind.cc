#include "sources/http/kind.h"

#include "net/http_server.h"
#include "net/url.h"
#include "sources/http/details.h"
#include "sources/http/event.h"
#include "sources/http/listener.h"
#include "sources/http/overhear.h"
#include "sources/http/producer.h"
#include "sources/http/setup.h"
#include "sources/http/source.h"

namespace forebay::http {
namespace {

std::vector<config::EnvelopeColumn> RawColumns() {
  using config::ColumnOfKind;
  using config::Fact;
  using config::Identity;
  using config::PlainColumn;
  using config::ScopeColumn;
  using Type = config::ColumnType::Kind;
  return {Identity(ScopeColumn("source_name", 1)),
          Identity(ColumnOfKind("run_id")),
          Identity(PlainColumn("sequence_number", Fact::kSequence, Type::kBigInt)),
          ColumnOfKind("content_type"),
          PlainColumn("body", Fact::kBody),
          PlainColumn("body_encoding", Fact::kBodyEncoding),
          PlainColumn("ingested_at", Fact::kIngestedAt, Type::kTimestamp)};
}

void Check(const config::Source& source, const sources::LocalRelay& local,
           sources::Findings& findings) {
  const auto& options = source.as<Options>();
  const std::string address = net::HostAndPort(options.listen.host, options.listen.port);

  const auto server = net::HttpServer::Start({.host = options.listen.host,
                                              .port = local.running ? 0 : options.listen.port,
                                              .certificate_file = options.certificate_file,
                                              .key_file = options.key_file},
                                             {[](const auto& /*request*/, const auto& respond) {
                                               respond(net::Refusal(503, "not yet"));
                                             }});
  findings.Expect(
      "listener", server.status(), address + (local.running ? ", the relay's" : " is free"),
      "Give `listen` a free port on an address of this machine, and check the key pair.");
  if (options.certificate_file.empty() && !net::IsLoopback(options.listen.host)) {
    findings.Warn("TLS", "tokens and events cross the network in the clear",
                  "Set certificate_file and key_file.");
  }
}

Result<std::unique_ptr<relay::Producer>> ProducerFor(const config::Source& source,
                                                     const sources::SendOptions& send) {
  if (send.connection_string.empty()) return OpenProducer(source.as<Options>());
  return Invalid("an HTTP source takes no connection string");
}

}  // namespace

sources::Kind MakeKind() {
  return {.config = {.name = "http",
                     .raw_columns = RawColumns(),
                     .origin_columns = {{"sender", "sender"}},
                     .read = &ReadOptions,
                     .rotate = &RotateCredentials,
                     .find_column = &FindDetail,
                     .check_beside = &CheckBeside},
          .envelope = &MakeEnvelope,
          .start = &StartSource,
          .check = &Check,
          .producer = &ProducerFor,
          .listen = &Listener::Open,
          .overhear = &Overhear,
          .title = "HTTP",
          .setup = MakeSetup(),
          .counters = {kRefusedRequests}};
}

}  // namespace forebay::http
