#include "sources/eventhubs/client.h"

#include <algorithm>

#include "amqp/message.h"
#include "base/crypto.h"
#include "base/redact.h"
#include "base/text.h"

namespace forebay::eventhubs {
namespace {

using amqp::Get;

Status Incomplete() { return Fail(Code::kUnavailable, "the service's description is incomplete"); }

// Services spell each of a reply's properties in one of two ways.
template <typename T>
T PropertyOf(const amqp::Reply& reply, const char* name, const char* other_name) {
  const T* value = Get<T>(reply.properties, name);
  if (value == nullptr) value = Get<T>(reply.properties, other_name);
  return value == nullptr ? T() : *value;
}

// Nothing if the request was accepted.
std::optional<amqp::Error> ErrorOf(const amqp::Reply& reply) {
  const auto status = PropertyOf<std::int64_t>(reply, "status-code", "statusCode");
  if (status == 200 || status == 202) return std::nullopt;
  amqp::Error error{PropertyOf<std::string>(reply, "error-condition", "errorCondition"),
                    PropertyOf<std::string>(reply, "status-description", "statusDescription")};
  if (IsWord(error.condition, ":.-") && error.condition.size() <= 64) return error;
  const std::map<std::int64_t, std::string> usual = {{401, "com.microsoft:auth-failed"},
                                                     {403, "amqp:unauthorized-access"},
                                                     {404, "amqp:not-found"},
                                                     {503, "com.microsoft:server-busy"}};
  error.condition = usual.contains(status) ? usual.at(status) : fmt::format("status {}", status);
  return error;
}

Result<relay::PartitionFacts> ReadPartition(const std::string& id, const amqp::Fields& fields) {
  const auto* begin = Get<std::int64_t>(fields, "begin_sequence_number");
  const auto* last = Get<std::int64_t>(fields, "last_enqueued_sequence_number");
  const auto* empty = Get<bool>(fields, "is_partition_empty");
  if (begin == nullptr || last == nullptr || *last < storage::kBeforeFirst ||
      std::max(*begin, *last) > storage::kLastPossible)
    return Incomplete();
  return relay::PartitionFacts{id, std::max<std::int64_t>(*begin, 0), *last,
                               *last < 0 || (empty != nullptr && *empty)};
}

}  // namespace

net::Endpoint EndpointOf(const Options& options) {
  const HubAccess& access = options.access;
  const int amqp_port = access.tls ? 5671 : 5672;
  net::Endpoint endpoint{access.host, access.port != 0 ? access.port : amqp_port, access.tls,
                         options.route};
  if (options.transport == Transport::kAmqp) {
    // Azure's own clients do not take plain AMQP through a proxy either.
    endpoint.route = options.route.WithoutProxy();
  } else {
    if (endpoint.port == amqp_port) endpoint.port = access.tls ? 443 : 80;
    endpoint.websocket_path = "/$servicebus/websocket";
    endpoint.websocket_protocol = "AMQPWSB10";
  }
  if (!options.custom_host.empty())
    endpoint.service_name = std::exchange(endpoint.host, options.custom_host);
  if (options.custom_port != 0) endpoint.port = options.custom_port;
  return endpoint;
}

std::string ReaderAddress(const Options& options, const std::string& partition) {
  return fmt::format("{}/ConsumerGroups/{}/Partitions/{}", options.access.hub,
                     options.consumer_group, partition);
}

Client::Client(net::ByteStream& stream, const Options& options, Caller& caller)
    : options_(options),
      caller_(caller),
      management_address_(options.access.hub + "/$management"),
      connection_(stream, options.access.host, std::bind_front(&Client::Explain, this)),
      cbs_(connection_, "$cbs", options.operation_timeout, std::bind_front(&Client::Explain, this)),
      management_(connection_, "$management", options.operation_timeout,
                  std::bind_front(&Client::Explain, this)) {}

Status Client::Explain(const amqp::Error& error) const {
  Status status = eventhubs::Explain(error, caller_.right, options_.entra.has_value());
  if (caller_.right != Right::kSend || error.description.empty()) return status;
  return Fail(status.code(), "{}. The service said: {}", Message(status),
              Redacted(error.description, {last_token_, options_.access.key.get().key}));
}

std::string Client::Audience(const std::string& address) const {
  return fmt::format("sb://{}/{}", options_.access.host, address);
}

Status Client::Judge(const Result<amqp::Reply>& reply) {
  if (!reply.ok()) return reply.status();
  const std::optional<amqp::Error> error = ErrorOf(*reply);
  if (!error) return Ok();
  Status status = Explain(*error);
  if (status.code() == Code::kUnauthenticated && failure_.ok()) {
    caller_.credential.OnRefused();
    Abort(status);
  }
  return status;
}

void Client::Authorize(const std::string& address, std::function<void()> then) {
  if (!failure_.ok()) return;
  const Result<auth::Token> token = caller_.credential.Get(Audience(address));
  if (!token.ok()) return Abort(token.status());
  renew_at_[address] = token->renew_at;
  next_renewal_ = std::min(next_renewal_, token->renew_at);
  last_token_ = token->value;
  cbs_.Request({{"operation", "put-token"},
                {"type", caller_.credential.type()},
                {"name", Audience(address)}},
               token->value, [this, then = std::move(then)](const Result<amqp::Reply>& reply) {
                 const Status accepted = Judge(reply);
                 accepted.ok() ? then() : Abort(accepted);
               });
}

void Client::MakeCall(const Call& call) {
  const Result<auth::Token> token = caller_.credential.Get(Audience(management_address_));
  if (!token.ok()) return Abort(token.status());
  amqp::Properties properties = call.properties;
  properties.insert(
      {{"operation", "READ"}, {"name", options_.access.hub}, {"security_token", token->value}});
  management_.Request(properties, "[]", [this, call](const Result<amqp::Reply>& reply) {
    const Status accepted = Judge(reply);
    if (accepted.ok()) {
      caller_.busy_partitions.erase(call.partition);
      return call.then(reply->body);
    }
    const auto wait =
        reply.ok() ? WaitAskedFor(ErrorOf(*reply).value_or(amqp::Error())) : std::nullopt;
    // A partition that is still busy after the wait may stay so, and must not hold up the others.
    // If the whole service is throttling, the next call about the hub says that too.
    if (!wait ||
        (!call.partition.empty() && !caller_.busy_partitions.insert(call.partition).second))
      return call.then(accepted);
    // The random part keeps relays that were throttled together from returning together.
    caller_.management_calls.PauseUntil(Now() + *wait +
                                        1ms * static_cast<int>(RandomSeed() % 1000));
    calls_.push_front(call);
    caller_.on_throttled(accepted);
  });
}

void Client::Describe(std::function<bool(const std::string&)> wanted, OnFacts then,
                      const std::optional<relay::TimeSearch>& search) {
  if (!renew_at_.contains(management_address_)) {
    Authorize(management_address_, [this, wanted = std::move(wanted), then = std::move(then),
                                    search] { Describe(wanted, then, search); });
    return;
  }
  const auto on_hub = [this, wanted = std::move(wanted), then = std::move(then),
                       search](const Result<amqp::Fields>& hub) {
    if (!hub.ok()) return Abort(hub.status());
    const auto* created_at = Get<std::int64_t>(*hub, "created_at");
    const auto* all = Get<std::vector<std::string>>(*hub, "partition_ids");
    if (created_at == nullptr || all == nullptr) return Abort(Incomplete());
    std::vector<std::string> chosen;
    std::ranges::copy_if(*all, std::back_inserter(chosen), wanted);
    const auto* copies = Get<std::int64_t>(*hub, "georeplication_factor");
    DescribePartitions({.created_at_ms = *created_at,
                        .ids = {all->begin(), all->end()},
                        .replicated = copies != nullptr && *copies > 1},
                       chosen, then, search);
  };
  calls_.push_back({{{"type", "com.microsoft:eventhub"}}, on_hub});
}

void Client::DescribePartitions(relay::HubFacts facts, const std::vector<std::string>& partitions,
                                const OnFacts& then,
                                const std::optional<relay::TimeSearch>& search) {
  if (partitions.empty()) then(facts);
  const auto gathered = std::make_shared<relay::HubFacts>(std::move(facts));
  for (const std::string& id : partitions) {
    const OnPartition gather =
        [id, gathered, then, count = partitions.size()](const Result<relay::PartitionFacts>& read) {
          if (read.ok()) gathered->partitions.push_back(*read);
          if (!read.ok()) gathered->failures[id] = Within("it cannot be described", read.status());
          if (gathered->partitions.size() + gathered->failures.size() == count) then(*gathered);
        };
    const auto on_partition = [=, this](const Result<amqp::Fields>& fields) {
      Result<relay::PartitionFacts> read =
          fields.ok() ? ReadPartition(id, *fields) : fields.status();
      if (!read.ok() || !search || (search->only && !search->only->contains(id)))
        return gather(read);
      const auto* newest_ms = Get<std::int64_t>(*fields, "last_enqueued_time_utc");
      if (!read->empty && (newest_ms == nullptr || *newest_ms >= search->at_ms))
        return FindTime(*read, *search, gather);
      read->before_time = read->last;
      gather(read);
    };
    calls_.push_back({{{"type", "com.microsoft:partition"}, {"partition", id}}, on_partition, id});
  }
}

// The hub tells where a time lies only by delivering the first event since then.
void Client::FindTime(relay::PartitionFacts facts, const relay::TimeSearch& search,
                      OnPartition then) {
  const std::string id = facts.id;
  searches_[id] = {std::move(then), Now() + options_.operation_timeout};
  amqp::LinkOptions link{
      .address = ReaderAddress(options_, id),
      .selector = fmt::format("amqp.annotation.x-opt-enqueued-time > '{}'", search.at_ms - 1),
      .on_message =
          [this, facts](std::string_view message) mutable {
            const auto annotation = amqp::FindAnnotation(message, amqp::kSequenceNumber);
            const storage::Sequence sequence = annotation ? annotation->Integer().value_or(-1) : -1;
            if (sequence >= 0) facts.before_time = sequence - 1;
            EndSearch(facts.id,
                      sequence >= 0 ? Result<relay::PartitionFacts>(facts) : Incomplete());
          },
      .on_closed = [this, id](const amqp::Error& error) { EndSearch(id, Explain(error)); }};
  link.epoch = search.epochs.contains(id) ? search.epochs.at(id) : search.otherwise;
  Authorize(link.address, [this, id, link] {
    if (searches_.contains(id)) (searches_[id].link = Open(link))->Grant(1);
  });
}

void Client::EndSearch(const std::string& partition, const Result<relay::PartitionFacts>& outcome) {
  const auto search = searches_.extract(partition);
  if (search) search.mapped().then(outcome);
}

void Client::RenewTokens(Instant now) {
  next_renewal_ = kNever;
  for (const auto& [address, renew_at] : renew_at_) {
    if (renew_at <= now) Authorize(address, [] {});
    next_renewal_ = std::min(next_renewal_, renew_at);
  }
}

Instant Client::silent_since() const {
  const Instant asked_at = std::min(cbs_.waiting_since(), management_.waiting_since());
  return std::max(asked_at, connection_.last_heard_at());
}

Status Client::Pump(Instant deadline) {
  const Instant now = Now();
  if (now >= next_renewal_) RenewTokens(now);
  const auto overdue = std::ranges::find_if(
      searches_, [now](const auto& entry) { return entry.second.deadline <= now; });
  if (overdue != searches_.end())
    EndSearch(std::string(overdue->first),
              Fail(Code::kDeadlineExceeded, "the hub delivered no event for that time"));
  for (; !calls_.empty() && failure_.ok() && now >= caller_.management_calls.next_allowed();
       calls_.pop_front()) {
    caller_.management_calls.Take(now);
    MakeCall(calls_.front());
  }
  for (amqp::RequestChannel* channel : {&cbs_, &management_}) {
    ASSIGN_OR_RETURN(const Instant due, channel->Check());
    deadline = std::min(deadline, due);
  }
  if (!calls_.empty())
    deadline = std::min(deadline, std::max(now, caller_.management_calls.next_allowed()));
  if (failure_.ok()) failure_.Update(connection_.Pump(std::min(deadline, next_renewal_)));
  return failure_;
}

// Sequence numbers, unlike offsets, stay valid under geo-replication. Asking for those after -1
// has failed on a new hub, though.
std::string Selector(storage::Sequence after) {
  if (after == storage::kBeforeFirst) return "amqp.annotation.x-opt-offset > '-1'";
  return fmt::format("amqp.annotation.x-opt-sequence-number > '{}'", after);
}

}  // namespace forebay::eventhubs
