#include "sources/mqtt/messages/packets.h"

#include <algorithm>
#include <map>

#include "sources/mqtt/messages/fields.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt {
namespace {

constexpr std::size_t kMaxTopicAndIdBytes = kMaxTextBytes + 4;
constexpr std::size_t kMaxPacketBytes = kMaxBodyBytes + (1 << 20);

void SetNumber(std::uint32_t property, std::uint32_t value, Packet& packet) {
  Welcome& welcome = packet.welcome;
  if (property == kSubscriptionId) packet.message.subscription_ids.push_back(value);
  if (property == kSessionExpiry && value != kSessionNeverExpires)
    welcome.keeps_session_for = 1s * value;
  if (property == kServerKeepalive && value > 0) welcome.keepalive = 1s * value;
  if (property == kReceiveMaximumProperty && value > 0)
    welcome.receive_maximum = static_cast<int>(value);
  if (property == kMaximumQos) welcome.max_qos = static_cast<int>(value);
  if (property == kHasSubscriptionIds) welcome.has_subscription_ids = value != 0;
}

// The list has a length, so one that a publisher has garbled spoils nothing that follows it.
void ReadProperties(Fields& outer, Packet& packet) {
  for (Fields list{outer.Bytes(outer.VariableInteger())}; !list.rest.empty();) {
    const std::uint32_t property = list.VariableInteger();
    const char form = FormOf(property);
    if (form == '.') return;
    if (form == 'p') {
      const std::string_view name = list.Text();
      const std::string_view value = list.Text();
      if (!list.broken) packet.message.properties.emplace_back(name, value);
    } else if (form == 't') {
      const std::string_view text = list.Text();
      if (property == kContentType) packet.message.content_type = text;
    } else {
      const std::uint32_t value = form == 'v' ? list.VariableInteger() : list.Integer(form - '0');
      if (!list.broken) SetNumber(property, value, packet);
    }
  }
}

void ReadTopicAndId(std::uint32_t flags, Fields& fields, MqttMessage& message) {
  message.resent = (flags & 8) != 0;
  message.qos = static_cast<int>(flags >> 1 & 3);
  message.retained = (flags & 1) != 0;
  message.topic = fields.Text();
  if (message.qos > 0) message.packet_id = fields.Integer(2);
  fields.broken |= message.qos == 3;
}

void ReadPacket(Version version, std::uint32_t flags, Fields& fields, Packet& packet) {
  const bool is_5 = version == Version::k5;
  const auto optional_code = [&] {
    return fields.rest.empty() ? 0 : static_cast<int>(fields.Integer(1));
  };
  switch (packet.type) {
    case PacketType::kConnack:
      packet.welcome = {.session_present = (fields.Integer(1) & 1) != 0,
                        .has_subscription_ids = is_5};
      packet.code = static_cast<int>(fields.Integer(1));
      // A broker that lacks MQTT 5 refuses it in the older form.
      if (is_5 && !fields.rest.empty()) ReadProperties(fields, packet);
      return;
    case PacketType::kPublish:
      ReadTopicAndId(flags, fields, packet.message);
      if (is_5) ReadProperties(fields, packet);
      packet.message.too_large = fields.rest.size() > kMaxBodyBytes;
      if (!packet.message.too_large) packet.message.body = fields.rest;
      return;
    case PacketType::kPuback:
    case PacketType::kPubrel:
      packet.id = fields.Integer(2);
      packet.code = optional_code();
      return;
    case PacketType::kSuback:
    case PacketType::kUnsuback:
      packet.id = fields.Integer(2);
      if (is_5) ReadProperties(fields, packet);
      fields.broken |= packet.type == PacketType::kSuback && fields.rest.empty();
      packet.code = optional_code();
      return;
    case PacketType::kPingresp:
    case PacketType::kDisconnect:
      packet.code = optional_code();
      return;
    default:
      fields.broken = true;
  }
}

}  // namespace

std::string EncodeConnect(Version version, const Login& login) {
  const int flags = (login.username.empty() ? 0 : 0x80) | (login.password.empty() ? 0 : 0x40) |
                    (login.persistent ? 0 : 0x02);
  std::string properties = Number(kReceiveMaximumProperty, kReceiveMaximum);
  if (login.persistent) properties += Number(kSessionExpiry, kSessionNeverExpires);
  std::string rest = Text("MQTT") + Integer(version == Version::k5 ? 5 : 4, 1) + Integer(flags, 1) +
                     Integer(login.keepalive / 1s, 2) + Properties(version, properties) +
                     Text(login.client_id);
  if (!login.username.empty()) rest += Text(login.username);
  if (!login.password.empty()) rest += Text(login.password);
  return Frame(PacketType::kConnect, 0, rest);
}

std::string EncodeSubscribe(Version version, std::uint16_t id, const Subscription& subscription) {
  constexpr int kRetainedOnlyIfNew = 0x10;
  const int options =
      subscription.qos |
      (version == Version::k5 && !subscription.wants_retained ? kRetainedOnlyIfNew : 0);
  const std::string label = subscription.id == 0 ? "" : Number(kSubscriptionId, subscription.id);
  return Frame(PacketType::kSubscribe, 2,
               Integer(id, 2) + Properties(version, label) + Text(subscription.filter) +
                   Integer(options, 1));
}

std::string EncodeUnsubscribe(Version version, std::uint16_t id, std::string_view filter) {
  return Frame(PacketType::kUnsubscribe, 2, Integer(id, 2) + Properties(version) + Text(filter));
}

std::string EncodePublish(Version version, std::uint16_t id, const MqttMessage& message) {
  return Frame(PacketType::kPublish, message.qos << 1,
               Text(message.topic) + (message.qos > 0 ? Integer(id, 2) : "") + Properties(version) +
                   message.body);
}

std::string EncodeAcknowledgement(PacketType type, std::uint16_t id) {
  return Frame(type, 0, Integer(id, 2));
}

std::string EncodeEmpty(PacketType type) { return Frame(type, 0, ""); }

void PacketReader::Add(std::string_view bytes) {
  const std::size_t skipped = std::min(to_skip_, bytes.size());
  to_skip_ -= skipped;
  buffer_.erase(0, std::exchange(taken_, 0));
  // The room that one large message needed is given back.
  if (buffer_.capacity() > (1 << 20) + 4 * buffer_.size()) buffer_.shrink_to_fit();
  buffer_.append(bytes.substr(skipped));
}

Result<std::optional<Packet>> PacketReader::Next() {
  if (to_skip_ > 0) return std::nullopt;
  if (oversized_) return std::exchange(oversized_, std::nullopt);
  const auto malformed = [] { return Invalid("it sent something that is not MQTT"); };
  constexpr std::size_t kLongestHeader = 5;
  Fields stream{std::string_view(buffer_).substr(taken_)};
  const std::uint32_t first = stream.Integer(1);
  const std::size_t size = stream.VariableInteger();
  if (stream.broken && buffer_.size() - taken_ >= kLongestHeader) return malformed();
  Packet packet{.type = static_cast<PacketType>(first >> 4)};
  const bool oversized = size > kMaxPacketBytes;
  if (oversized && packet.type != PacketType::kPublish) return malformed();
  if (stream.broken || stream.rest.size() < (oversized ? kMaxTopicAndIdBytes : size))
    return std::nullopt;

  Fields fields{stream.Bytes(std::min(size, stream.rest.size()))};
  taken_ = buffer_.size() - stream.rest.size();
  to_skip_ = size - fields.rest.size();
  oversized ? ReadTopicAndId(first, fields, packet.message)
            : ReadPacket(version_, first, fields, packet);
  if (fields.broken) return malformed();
  if (!oversized) return packet;
  packet.message.too_large = true;
  oversized_ = std::move(packet);
  return Next();
}

std::string DescribeRefusal(int code) {
  // The first five are those of an MQTT 3.1.1 CONNACK.
  static const std::map<int, std::string> kReasons = {{0x01, "unsupported protocol version"},
                                                      {0x02, "the client id is not valid"},
                                                      {0x03, "it is unavailable"},
                                                      {0x04, "bad user name or password"},
                                                      {0x05, "not authorized"},
                                                      {0x80, "it gave no reason"},
                                                      {0x81, "malformed packet"},
                                                      {0x82, "protocol error"},
                                                      {0x84, "unsupported protocol version"},
                                                      {0x85, "the client id is not valid"},
                                                      {0x86, "bad user name or password"},
                                                      {0x87, "not authorized"},
                                                      {0x88, "it is unavailable"},
                                                      {0x89, "it is busy"},
                                                      {0x8A, "the client is banned"},
                                                      {0x8B, "it is shutting down"},
                                                      {0x8D, "the keepalive ran out"},
                                                      {0x8F, "it does not allow that filter"},
                                                      {0x90, "it does not allow that topic"},
                                                      {0x95, "the packet is too large"},
                                                      {0x96, "too many messages a second"},
                                                      {0x97, "a quota is used up"},
                                                      {0x98, "an administrator's action"},
                                                      {0x9B, "it does not support that QoS"},
                                                      {0x9C, "use another server"},
                                                      {0x9D, "the server has moved"},
                                                      {0x9E, "it has no shared subscriptions"},
                                                      {0x9F, "too many connections a second"},
                                                      {0xA2, "it does not allow wildcards"}};
  const auto found = kReasons.find(code);
  return found != kReasons.end() ? found->second : fmt::format("reason code {:#04x}", code);
}

}  // namespace forebay::mqtt
