// What the broker does with each request of a client.
#include "base/crypto.h"
#include "sources/mqtt/broker/broker.h"
#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/broker/login.h"
#include "sources/mqtt/broker/replies.h"

namespace forebay::mqtt::broker {
namespace {

std::size_t HeldBytesOf(const Publish& publish) {
  const MqttMessage& message = publish.message;
  return sizeof(Publish) + message.topic.size() + message.body.size() +
         2 * publish.properties.size() + 64 * message.properties.size();
}

const char* WhyNoSubscription(Reason reason) {
  if (reason == Reason::kNotAuthorized) return "it may not subscribe to";
  if (reason == Reason::kQuotaExceeded) return "a limit on subscriptions refuses";
  return "the broker has no shared subscriptions, such as";
}

}  // namespace

void Broker::ReadRequests(Connection& connection) {
  while (connection.phase == Phase::kStranger || connection.phase == Phase::kOpen) {
    connection.was_cut_short =
        connection.rested_at > connection.heard_at && connection.rested_at > clock_.Now() + 200ms;
    if (connection.was_cut_short) return;
    std::optional<Request> request = connection.reader.Next(options_.max_packet_bytes);
    if (!request) return;
    granted_bytes_ -= std::exchange(connection.granted_bytes, 0);
    std::visit([&](auto& which) { Handle(connection, which); }, *request);
  }
}

void Broker::Handle(Connection& connection, Connect& connect) {
  const Admission admission =
      LogIn(options_, connection.version(), connect, connection.certified_name);
  connection.client.id = connect.client_id;
  connection.client.user = admission.user;
  if (admission.reason != Reason::kSuccess)
    return Refuse(connection, admission.reason, admission.why);
  Greeting greeting{.max_packet_bytes = static_cast<std::uint32_t>(options_.max_packet_bytes)};
  if (connect.client_id.empty())
    connection.client.id = connect.client_id = greeting.assigned_client_id =
        fmt::format("auto{:016x}", RandomSeed());
  if (const ConnectionId earlier = exchange_.ConnectionOf(admission.user, connect.client_id)) {
    Connection& taken_over = connections_.at(earlier);
    roster_.Note(taken_over.client, "another connection took over its client id");
    CloseUnread(taken_over, Reason::kTakenOver);
  }
  if (roster_.connected() >= most_connections_)
    return Refuse(connection, Reason::kQuotaExceeded,
                  fmt::format("{} clients are connected, which is the limit", most_connections_));
  connection.capacity = connect.capacity;
  connection.keepalive = 1s * connect.keepalive_s;
  const Exchange::Joined joined = exchange_.Join(connection.id, admission.user, std::move(connect));
  if (joined.session == nullptr)
    return Refuse(connection, Reason::kQuotaExceeded,
                  "the sessions of connected clients take all the room that sessions have");
  connection.session = joined.session;
  greeting.session_present = joined.is_resumed;
  connection.replies.Answer(EncodeConnack(connection.version(), greeting),
                            exchange_.MarkOfState(*joined.session));
  roster_.OnJoined(connection.id, connection.client, connection.version());
  Enter(connection, Phase::kWelcoming);
}

void Broker::Handle(Connection& connection, Publish& publish) {
  connection.has_sent_qos_0 |= publish.message.qos == 0;
  if (publish.message.qos == 0 || (connection.held.empty() && !exchange_.LacksRoomFor(publish)))
    return Admit(connection, publish);
  connection.held_bytes += HeldBytesOf(publish);
  held_bytes_ += HeldBytesOf(publish);
  publish.held_since = clock_.Now();
  connection.held.push_back(std::move(publish));
}

Publish Broker::TakeHeld(Connection& connection) {
  Publish publish = std::move(connection.held.front());
  connection.held.pop_front();
  connection.held_bytes -= HeldBytesOf(publish);
  held_bytes_ -= HeldBytesOf(publish);
  return publish;
}

void Broker::Admit(Connection& connection, Publish& publish) {
  Session& session = *connection.session;
  const int qos = publish.message.qos;
  const std::uint16_t id = publish.message.packet_id;
  const auto acknowledge = [&](Reason reason, Mark after) {
    if (qos > 0)
      connection.replies.Acknowledge(
          EncodeReceipt(connection.version(), qos == 1 ? PacketType::kPuback : PacketType::kPubrec,
                        id, reason),
          after);
  };
  if (!options_.FindUser(session.user)->MayPublish(publish.message.topic)) {
    const std::string why = "it may not publish to " + Abridged(publish.message.topic);
    // MQTT 3.1.1 has only an acknowledgement that would say that the message is stored.
    if (qos > 0 && connection.version() == Version::k311)
      return Refuse(connection, Reason::kNotAuthorized, why);
    roster_.OnRefused(connection.client, Reason::kNotAuthorized, why);
    return acknowledge(Reason::kNotAuthorized, {});
  }
  // A client that has none of its own must not be shut out by those of others.
  if (qos == 2 && !exchange_.sessions().has_room_for_unreleased() &&
      !session.unreleased.contains(id) && session.unreleased.size() >= kUnreleasedOfAnySession)
    return Refuse(connection, Reason::kQuotaExceeded, "too many QoS 2 messages await their PUBREL");
  connection.has_just_stored |= options_.Logs(publish.message.topic);
  acknowledge(Reason::kSuccess, exchange_.Take(session, std::move(publish)));
}

void Broker::Handle(Connection& connection, Subscribe& subscribe) {
  const Instant began = clock_.Now();
  std::string codes;
  std::set<std::string_view> seen;
  for (auto& [filter, options] : subscribe.filters) {
    if (!seen.insert(filter).second) options.retained = SubscriptionOptions::Retained::kSkip;

    const std::uint8_t code = exchange_.Subscribe(*connection.session, filter, options);
    codes += static_cast<char>(code);
    if (code >= kFirstRefusal)
      roster_.Note(connection.client,
                   fmt::format("{} {}", WhyNoSubscription(Reason{code}), Abridged(filter)));
  }
  // Finding retained messages can take long, and one client may have only a part of the thread's
  // time.
  connection.rested_at = std::max(connection.rested_at, began) + 4 * (clock_.Now() - began);
  connection.replies.Answer(
      EncodeOutcomes(connection.version(), PacketType::kSuback, subscribe.id, codes),
      exchange_.MarkOfState(*connection.session));
}

void Broker::Handle(Connection& connection, const Unsubscribe& unsubscribe) {
  std::string codes;
  for (const std::string& filter : unsubscribe.filters) {
    const bool had = exchange_.sessions().Unsubscribe(*connection.session, filter);
    codes += static_cast<char>(had ? Reason::kSuccess : Reason::kNoSuchSubscription);
  }
  connection.replies.Answer(
      EncodeOutcomes(connection.version(), PacketType::kUnsuback, unsubscribe.id, codes),
      exchange_.MarkOfState(*connection.session));
}

// After PUBCOMP the client uses the id for a new message, so the log must have forgotten the id.
// An unknown id is one whose PUBCOMP was lost. Some clients would take a reason for a failed
// publish.
void Broker::Handle(Connection& connection, const Pubrel& pubrel) {
  exchange_.sessions().Release(*connection.session, pubrel.id);
  connection.replies.Answer(EncodeReceipt(connection.version(), PacketType::kPubcomp, pubrel.id),
                            exchange_.MarkOfState(*connection.session));
}

void Broker::Handle(Connection& connection, const Puback& puback) {
  connection.session->outbox.OnAcknowledged(puback.id);
}

void Broker::Handle(Connection& connection, const Ping& /*ping*/) {
  connection.replies.SendNow(EncodeEmpty(PacketType::kPingresp));
}

void Broker::Handle(Connection& connection, const Disconnect& disconnect) {
  if (disconnect.session_expiry_s.value_or(0) > 0 && !connection.session->is_lasting())
    return Refuse(connection, Reason::kProtocolError,
                  "its DISCONNECT asks to keep a session that its CONNECT did not");
  exchange_.OnDisconnect(*connection.session, disconnect);
  Close(connection);
}

void Broker::Handle(Connection& connection, const Violation& violation) {
  if (violation.loses_message) exchange_.recorder().Drop(Gaps::Cause::kTooLarge);
  Refuse(connection, violation.reason, violation.why);
}

}  // namespace forebay::mqtt::broker
