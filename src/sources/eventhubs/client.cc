#include "sources/eventhubs/client.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::eventhubs {
namespace {

using amqp::Get;

Status ExplainForListener(const std::string& condition) { return Explain(condition, "Listen"); }

Status Incomplete() {
  return Fail(Code::kUnavailable, "the hub's description of itself is incomplete");
}

}  // namespace

Status Explain(const std::string& condition, const std::string& right) {
  if (condition == "amqp:link:stolen") {
    return Fail(Code::kAlreadyExists,
                "another reader holds this partition with an epoch; give this relay a consumer "
                "group of its own");
  }
  if (condition == "amqp:resource-limit-exceeded") {
    return Fail(Code::kFailedPrecondition,
                "a quota is used up, most likely the five readers that a consumer group allows; "
                "give this relay a consumer group of its own");
  }
  if (condition == "amqp:unauthorized-access") {
    return Fail(
        Code::kPermissionDenied,
        "access denied; the key's policy needs the {} right, or the identity the role Azure "
        "Event Hubs Data {}, and the namespace's network rules must allow this machine",
        right, right == "Send" ? "Sender" : "Receiver");
  }
  if (condition == "com.microsoft:auth-failed") {
    return Fail(Code::kUnauthenticated,
                "the token was refused; check the key in connection_string or the identity's "
                "tenant, and this machine's clock");
  }
  if (condition == "amqp:not-found" || condition == "com.microsoft:argument-out-of-range") {
    return Fail(Code::kNotFound,
                "no such hub, consumer group or partition; check event_hub_name and "
                "consumer_group");
  }
  if (condition == "com.microsoft:entity-disabled") {
    return Fail(Code::kFailedPrecondition, "the hub is disabled; enable it in Azure");
  }
  if (condition == "amqp:link:message-size-exceeded") {
    return Fail(Code::kOutOfRange, "an event is larger than the hub takes");
  }
  return Fail(Code::kUnavailable, "the service ended the link ({})",
              condition.empty() ? "no reason given" : condition);
}

net::Endpoint EndpointOf(const Options& options) {
  const HubAccess& access = options.access;
  const int amqp_port = access.tls ? 5671 : 5672;
  if (options.transport == Transport::kAmqp) {
    // Azure's own clients do not take plain AMQP through a proxy either.
    return {access.host, access.port != 0 ? access.port : amqp_port, access.tls,
            options.route.WithoutProxy()};
  }
  const bool usual = access.port == 0 || access.port == amqp_port;
  return {access.host,
          usual ? (access.tls ? 443 : 80) : access.port,
          access.tls,
          options.route,
          "/$servicebus/websocket",
          "AMQPWSB10"};
}

std::string ReaderAddress(const Options& options, const std::string& partition) {
  return fmt::format("{}/ConsumerGroups/{}/Partitions/{}", options.access.hub,
                     options.consumer_group, partition);
}

Client::Client(net::ByteStream& stream, const Options& options, Credential& credential)
    : options_(options),
      credential_(credential),
      management_address_(options.access.hub + "/$management"),
      connection_(stream, options.access.host),
      cbs_(connection_, "$cbs", options.operation_timeout, ExplainForListener),
      management_(connection_, "$management", options.operation_timeout, ExplainForListener) {}

std::string Client::Audience(const std::string& address) const {
  return fmt::format("sb://{}/{}", options_.access.host, address);
}

bool Client::Accepted(const amqp::Reply& reply) {
  const auto* code = Get<std::int64_t>(reply.properties, "status-code");
  if (code == nullptr) code = Get<std::int64_t>(reply.properties, "statusCode");
  const std::int64_t status = code == nullptr ? 0 : *code;
  if (status == 200 || status == 202) return true;
  if (status == 401 && failure_.ok()) credential_.OnRefused();
  if (status == 401) Abort(ExplainForListener("com.microsoft:auth-failed"));
  if (status == 403) Abort(ExplainForListener("amqp:unauthorized-access"));
  if (status == 404) Abort(ExplainForListener("amqp:not-found"));
  Abort(Fail(Code::kUnavailable, "the service answered a request with status {}", status));
  return false;
}

void Client::Authorize(const std::string& address, std::function<void()> then) {
  if (!failure_.ok()) return;
  const Result<auth::Token> token = credential_.Get(Audience(address));
  if (!token.ok()) return Abort(token.status());
  renew_at_[address] = token->renew_at;
  cbs_.Request(
      {{"operation", "put-token"}, {"type", credential_.type()}, {"name", Audience(address)}},
      token->value, [this, then = std::move(then)](const amqp::Reply& reply) {
        if (Accepted(reply)) then();
      });
}

void Client::Manage(amqp::Properties properties, std::function<void(const amqp::Fields&)> then) {
  properties["operation"] = "READ";
  properties["name"] = options_.access.hub;
  const Result<auth::Token> token = credential_.Get(Audience(management_address_));
  if (!token.ok()) return Abort(token.status());
  properties["security_token"] = token->value;
  management_.Request(properties, "[]", [this, then = std::move(then)](const amqp::Reply& reply) {
    if (Accepted(reply)) then(reply.body);
  });
}

void Client::Describe(const std::vector<std::string>& partitions,
                      std::function<void(const relay::HubFacts&)> then) {
  if (!renew_at_.contains(management_address_)) {
    Authorize(management_address_,
              [this, partitions, then = std::move(then)] { Describe(partitions, then); });
    return;
  }
  Manage({{"type", "com.microsoft:eventhub"}},
         [this, partitions, then = std::move(then)](const amqp::Fields& hub) {
           const auto* created_at = Get<std::int64_t>(hub, "created_at");
           const auto* all = Get<std::vector<std::string>>(hub, "partition_ids");
           if (created_at == nullptr || all == nullptr) {
             Abort(Incomplete());
             return;
           }
           // A re-created hub may have fewer partitions than were asked about.
           std::vector<std::string> chosen = *all;
           std::erase_if(chosen, [&](const std::string& id) {
             return !partitions.empty() && std::ranges::count(partitions, id) == 0;
           });
           DescribePartitions({.created_at_ms = *created_at}, chosen, then);
         });
}

void Client::DescribePartitions(relay::HubFacts facts, const std::vector<std::string>& partitions,
                                const std::function<void(const relay::HubFacts&)>& then) {
  if (partitions.empty()) then(facts);
  const auto gathered = std::make_shared<relay::HubFacts>(std::move(facts));
  for (const std::string& id : partitions) {
    Manage({{"type", "com.microsoft:partition"}, {"partition", id}},
           [this, id, gathered, then, count = partitions.size()](const amqp::Fields& partition) {
             const auto* begin = Get<std::int64_t>(partition, "begin_sequence_number");
             const auto* last = Get<std::int64_t>(partition, "last_enqueued_sequence_number");
             const auto* empty = Get<bool>(partition, "is_partition_empty");
             if (begin == nullptr || last == nullptr || *last < storage::kBeforeFirst ||
                 std::max(*begin, *last) > storage::kLastPossible) {
               Abort(Incomplete());
               return;
             }
             gathered->partitions.push_back({id, std::max<std::int64_t>(*begin, 0), *last,
                                             *last < 0 || (empty != nullptr && *empty)});
             if (gathered->partitions.size() == count) then(*gathered);
           });
  }
}

Status Client::Pump(Instant deadline) {
  const Instant now = Now();
  for (const auto& [address, renew_at] : renew_at_) {
    if (renew_at <= now && failure_.ok()) Authorize(address, [] {});
    deadline = std::min(deadline, renew_at);
  }
  for (const amqp::RequestChannel* channel : {&cbs_, &management_}) {
    ASSIGN_OR_RETURN(const Instant due, channel->Check());
    deadline = std::min(deadline, due);
  }
  if (failure_.ok()) failure_.Update(connection_.Pump(deadline));
  return failure_;
}

}  // namespace forebay::eventhubs
