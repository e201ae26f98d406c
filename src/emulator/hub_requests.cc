#include "emulator/hub_requests.h"

#include <absl/strings/numbers.h>
#include <proton/codec.h>
#include <proton/message.h>

#include <memory>

#include "base/clock.h"
#include "base/status.h"
#include "emulator/encoding.h"

namespace forebay::emulator {
namespace {

using OwnedMessage = std::unique_ptr<pn_message_t, decltype(&pn_message_free)>;

std::string TextAt(pn_data_t* data) {
  const pn_bytes_t bytes = pn_data_get_bytes(data);
  return bytes.size == 0 ? "" : std::string(bytes.start, bytes.size);
}

// Writes a map with string keys.
class MapWriter {
 public:
  explicit MapWriter(pn_data_t* data) : data_(data) {
    pn_data_put_map(data_);
    pn_data_enter(data_);
  }
  pn_data_t* Key(const std::string& key) {
    Put(key);
    return data_;
  }
  void Put(const std::string& text) {
    pn_data_put_string(data_, pn_bytes(text.size(), text.data()));
  }
  void Text(const std::string& key, const std::string& value) {
    Put(key);
    Put(value);
  }

 private:
  pn_data_t* data_;
};

// A request, and the reply being made to it.
class Exchange {
 public:
  explicit Exchange(std::string_view bytes) {
    if (!bytes.empty()) pn_message_decode(request_.get(), bytes.data(), bytes.size());
    pn_data_t* map = pn_message_properties(request_.get());
    pn_data_rewind(map);
    pn_data_next(map);
    pn_data_enter(map);
    while (pn_data_next(map)) {
      const std::string key = TextAt(map);
      if (pn_data_next(map) && pn_data_type(map) == PN_STRING) properties_[key] = TextAt(map);
    }
  }

  const std::string& operator[](const std::string& property) { return properties_[property]; }
  std::string BodyText() const {
    pn_data_t* body = pn_message_body(request_.get());
    pn_data_rewind(body);
    return pn_data_next(body) && pn_data_type(body) == PN_STRING ? TextAt(body) : "";
  }
  MapWriter ReplyBody() const { return MapWriter(pn_message_body(reply_.get())); }

  Answer Reply(int status, const std::string& description,
               const std::string& condition = "") const {
    pn_message_set_correlation_id(reply_.get(), pn_message_get_id(request_.get()));
    MapWriter properties(pn_message_properties(reply_.get()));
    pn_data_put_int(properties.Key("status-code"), status);
    properties.Text("status-description", status < 300 ? description : Tracked(description));
    if (!condition.empty()) properties.Text("error-condition", condition);
    const char* reply_to = pn_message_get_reply_to(request_.get());
    Answer answer{reply_to == nullptr ? "" : reply_to,
                  std::string(description.size() + 32768, '\0')};
    std::size_t size = answer.message.size();
    if (pn_message_encode(reply_.get(), answer.message.data(), &size) != 0) size = 0;
    answer.message.resize(size);
    return answer;
  }

 private:
  OwnedMessage request_{pn_message(), &pn_message_free};
  OwnedMessage reply_{pn_message(), &pn_message_free};
  std::map<std::string, std::string> properties_;
};

void DescribeHub(const Hub& hub, MapWriter& body) {
  pn_data_put_timestamp(body.Key("created_at"), hub.created_at_ms);
  pn_data_put_int(body.Key("partition_count"), static_cast<int>(hub.partitions.size()));
  pn_data_put_int(body.Key("georeplication_factor"), hub.replicated ? 2 : 1);
  pn_data_t* ids = body.Key("partition_ids");
  pn_data_put_array(ids, false, PN_STRING);
  pn_data_enter(ids);
  for (std::size_t i = 0; i < hub.partitions.size(); ++i) body.Put(std::to_string(i));
  pn_data_exit(ids);
}

void DescribePartition(const Partition& partition, MapWriter& body) {
  const bool empty = partition.events.empty();
  pn_data_put_long(body.Key("begin_sequence_number"),
                   empty ? partition.last.sequence
                         : partition.stale_begin.value_or(partition.events.front().sequence));
  pn_data_put_int(body.Key("begin_sequence_number_epoch"), -1);
  pn_data_put_long(body.Key("last_enqueued_sequence_number"), partition.last.sequence);
  pn_data_put_int(body.Key("last_enqueued_sequence_number_epoch"), -1);
  body.Text("last_enqueued_offset", std::to_string(partition.last.offset));
  pn_data_put_timestamp(body.Key("last_enqueued_time_utc"), partition.last.enqueued_ms);
  pn_data_put_bool(body.Key("is_partition_empty"), empty);
}

Answer Throttled(const Exchange& exchange) {
  return exchange.Reply(503,
                        "The request was terminated because the entity is being throttled. Error "
                        "code : 50008. Please wait 10 seconds and try again.",
                        "com.microsoft:server-busy");
}

// Azure allows 50 calls a second for each consumer group. A call names no group, so all count here.
bool Throttles(Namespace& space) ABSL_EXCLUSIVE_LOCKS_REQUIRED(space.mutex) {
  constexpr std::int64_t kMostInASecond = 50;
  const std::int64_t now_ms = Millis(Now().time_since_epoch());
  std::deque<std::int64_t>& recent = space.recent_calls_ms;
  while (!recent.empty() && recent.front() <= now_ms - 1000) recent.pop_front();
  recent.push_back(now_ms);
  ++space.counters["management_calls"];
  std::int64_t& most = space.counters["most_management_calls_in_a_second"];
  most = std::max(most, std::ssize(recent));
  const bool busy = std::ssize(recent) > kMostInASecond || space.faults.busy_calls > 0;
  if (space.faults.busy_calls > 0) --space.faults.busy_calls;
  if (busy) ++space.counters["throttled_calls"];
  return busy;
}

}  // namespace

Answer AnswerCbs(Namespace& space, Claims& claims, std::string_view request) {
  Exchange exchange(request);
  const bool sas = exchange.BodyText().starts_with("SharedAccessSignature ");
  if (exchange["operation"] != "put-token" ||
      exchange["type"] != (sas ? "servicebus.windows.net:sastoken" : "jwt")) {
    return exchange.Reply(400, "Unknown operation or token type.", "amqp:not-implemented");
  }
  if (space.faults.firewall || (sas && space.faults.local_auth_disabled)) {
    return exchange.Reply(401,
                          space.faults.firewall
                              ? "Ip has been prevented to connect to the endpoint."
                              : "LocalAuthDisabled: Authorization failed because SAS "
                                "authentication has been disabled for the namespace.",
                          "com.microsoft:auth-failed");
  }
  const auto claim = space.Verify(exchange.BodyText(), exchange["name"]);
  if (!claim) {
    // It echoes the token, as a careless server might, so that tests can look for a leak.
    return exchange.Reply(401, "InvalidSignature: " + exchange.BodyText(),
                          "com.microsoft:auth-failed");
  }
  if (!claim->path.empty() && !space.hubs.contains(Parts(claim->path, '/').front())) {
    return exchange.Reply(404, NotFoundText(exchange["name"]), "amqp:not-found");
  }
  ++space.counters["tokens"];
  claims[claim->path] = *claim;
  return exchange.Reply(202, "Accepted");
}

Answer AnswerManagement(Namespace& space, std::string_view request) {
  Exchange exchange(request);
  if (exchange["operation"] != "READ" ||
      !space.Verify(exchange["security_token"], exchange["name"] + "/$management")) {
    return exchange.Reply(500, "The request is not allowed.", "amqp:not-allowed");
  }
  if (Throttles(space)) return Throttled(exchange);
  if (space.faults.missing_role && !exchange["security_token"].starts_with("SharedAccess")) {
    return exchange.Reply(401, "Unauthorized access. 'Listen' claim(s) are required.",
                          "amqp:unauthorized-access");
  }
  const auto hub = space.hubs.find(LowerCase(exchange["name"]));
  if (hub == space.hubs.end()) {
    return exchange.Reply(404, NotFoundText(exchange["name"]), "amqp:not-found");
  }
  std::size_t index = 0;
  const bool of_partition = exchange["type"] == "com.microsoft:partition";
  if (of_partition ? !absl::SimpleAtoi(exchange["partition"], &index) ||
                         index >= hub->second.partitions.size()
                   : exchange["type"] != "com.microsoft:eventhub") {
    return exchange.Reply(400, "The specified partition is invalid.",
                          "com.microsoft:argument-out-of-range");
  }
  if (of_partition && hub->second.partitions[index].busy) return Throttled(exchange);
  if (of_partition && hub->second.partitions[index].undescribable)
    return exchange.Reply(500, "The service was unable to process the request.",
                          "amqp:internal-error");
  MapWriter body = exchange.ReplyBody();
  body.Text("name", hub->first);
  body.Text("type", exchange["type"]);
  if (of_partition) {
    body.Text("partition", exchange["partition"]);
    DescribePartition(hub->second.partitions[index], body);
  } else {
    DescribeHub(hub->second, body);
  }
  return exchange.Reply(200, "OK");
}

}  // namespace forebay::emulator
