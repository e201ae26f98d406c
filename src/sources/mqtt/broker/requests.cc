#include "sources/mqtt/broker/requests.h"

#include <algorithm>
#include <bitset>
#include <map>

#include "base/text.h"
#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/messages/fields.h"

namespace forebay::mqtt::broker {
namespace {

constexpr const char* kNotMqtt = "it sent something that is not MQTT";
constexpr std::uint32_t kTlsHandshakeRecord = 0x16;

constexpr std::uint64_t SetOf(std::initializer_list<Property> properties) {
  std::uint64_t set = std::uint64_t{1} << kUserProperty;
  for (const Property property : properties) set |= std::uint64_t{1} << property;
  return set;
}
constexpr std::uint64_t kPassedOn =
    SetOf({kPayloadFormat, kContentType, kResponseTopic, kCorrelationData});

// The properties of one packet.
struct PropertyList {
  std::map<std::uint32_t, std::uint32_t> numbers;
  std::bitset<64> present;
  Publish of_message;  // with only what properties give

  std::optional<std::uint32_t> Number(Property property) const {
    const auto found = numbers.find(property);
    return found == numbers.end() ? std::nullopt : std::optional(found->second);
  }
};

// Reads one packet. It notes the first violation, and reads on to no effect.
class Parser {
 public:
  Parser(std::string_view body, std::optional<Version>& version) : in_{body}, version_(version) {}

  Request Read(PacketType type, std::uint32_t flags) {
    Request request = ReadByType(type, flags);
    const bool has_flags = type == PacketType::kPubrel || type == PacketType::kSubscribe ||
                           type == PacketType::kUnsubscribe;
    Need(type == PacketType::kPublish || flags == (has_flags ? 2 : 0),
         "a packet has reserved flags set");
    Need(!in_.broken && in_.rest.empty(), "a packet's fields do not match its length");
    if (violation_) return *violation_;
    return request;
  }

 private:
  bool is_5() const { return version_ == Version::k5; }

  void Need(bool holds, const char* why, Reason reason = Reason::kMalformed) {
    if (holds || violation_) return;
    // Fields that are missing read as zeros, which would get the blame.
    violation_ = in_.broken
                     ? Violation{Reason::kMalformed, "a packet's fields do not match its length"}
                     : Violation{reason, why};
  }

  std::string_view Utf8(Fields& from) {
    const std::string_view text = from.Text();
    Need(IsUtf8(text) && text.find('\0') == std::string_view::npos,
         "a text is not UTF-8, or has a NUL");
    return text;
  }

  // Control characters are allowed, though not advised.
  void CheckTopic(std::string_view topic) {
    Need(!topic.empty() && topic.find_first_of("+#") == std::string_view::npos,
         "a topic is empty, or has a wildcard", Reason::kBadTopic);
  }

  std::string ReadFilter() {
    const std::string_view filter = Utf8(in_);
    Need(IsValidFilter(filter), "a topic filter is not valid", Reason::kBadFilter);
    return std::string(filter);
  }

  std::uint16_t ReadId() {
    const std::uint16_t id = in_.Integer(2);
    Need(id != 0, "a packet id is 0", Reason::kProtocolError);
    return id;
  }

  void ReadProperty(std::uint32_t property, Fields& from, PropertyList& list) {
    const char form = FormOf(property);
    if (form == 'p') {
      const std::string_view name = Utf8(from);
      list.of_message.message.properties.emplace_back(name, Utf8(from));
    } else if (property == kCorrelationData || property == kAuthenticationData) {
      from.Text();
    } else if (form == 't') {
      const std::string_view text = Utf8(from);
      if (property == kContentType) list.of_message.message.content_type = text;
      if (property == kResponseTopic) CheckTopic(text);
    } else {
      const std::uint32_t value = form == 'v' ? from.VariableInteger() : from.Integer(form - '0');
      const bool may_be_0 = property != kSubscriptionId && property != kReceiveMaximumProperty &&
                            property != kMaximumPacketSize;
      Need(from.broken || ((value != 0 || may_be_0) && (form != '1' || value <= 1)),
           "a property has a value that is not allowed", Reason::kProtocolError);
      list.numbers[property] = value;
    }
  }

  PropertyList ReadProperties(std::uint64_t allowed) {
    PropertyList list;
    Fields from{is_5() ? in_.Bytes(in_.VariableInteger()) : ""};
    Need(from.rest.size() <= kMostPropertyBytes, "a packet has over 64 KiB of properties",
         Reason::kTooLarge);
    while (!from.rest.empty() && !violation_) {
      const std::string_view start = from.rest;
      const std::uint32_t property = from.VariableInteger();
      Need(property != kTopicAlias, "it used a topic alias, which the broker does not offer",
           Reason::kBadTopicAlias);
      Need(FormOf(property) != '.' && (allowed >> property & 1) != 0,
           "a packet has a property that it may not have");
      if (violation_) break;
      Need(property == kUserProperty || !list.present[property], "a packet has a property twice",
           Reason::kProtocolError);
      list.present[property] = true;
      ReadProperty(property, from, list);
      Need(!from.broken, "a property is cut short");
      if ((kPassedOn >> property & 1) != 0)
        list.of_message.properties += start.substr(0, start.size() - from.rest.size());
    }
    list.of_message.lifetime_s = list.Number(kMessageExpiry);
    return list;
  }

  Will ReadWill(std::uint32_t flags) {
    PropertyList list = ReadProperties(kPassedOn | SetOf({kMessageExpiry, kWillDelay}));
    Will will{.delay_s = list.Number(kWillDelay).value_or(0)};
    will.publish = std::move(list.of_message);
    MqttMessage& message = will.publish.message;
    message.qos = static_cast<int>(flags >> 3 & 3);
    message.retained = (flags & 0x20) != 0;
    message.topic = Utf8(in_);
    message.body = in_.Text();
    CheckTopic(message.topic);
    Need(message.qos < 3, "a will has QoS 3");
    return will;
  }

  Connect ReadConnect() {
    const std::string_view name = in_.Text();
    const std::uint32_t level = in_.Integer(1);
    Need(name == "MQTT" || name == "MQIsdp", kNotMqtt);
    if (violation_) return {};
    version_ = level >= 5 ? Version::k5 : Version::k311;
    Need(name == "MQTT" && (level == 4 || level == 5), "it speaks neither MQTT 3.1.1 nor 5",
         Reason::kUnsupportedVersion);
    const std::uint32_t flags = in_.Integer(1);
    const bool has_will = (flags & 0x04) != 0;
    const bool has_password = (flags & 0x40) != 0;
    const bool has_user = (flags & 0x80) != 0;
    Need((flags & 1) == 0 && (has_will || (flags & 0x38) == 0) &&
             (is_5() || has_user || !has_password),
         "the flags of its CONNECT do not go together");
    Connect connect{.clean_start = (flags & 0x02) != 0,
                    .keepalive_s = static_cast<std::uint16_t>(in_.Integer(2))};
    const PropertyList list = ReadProperties(
        SetOf({kSessionExpiry, kReceiveMaximumProperty, kMaximumPacketSize, kTopicAliasMaximum,
               kWantsResponseInformation, kWantsProblemInformation, kAuthenticationMethod,
               kAuthenticationData}));
    Need(!list.present[kAuthenticationMethod],
         "it asks for enhanced authentication, which the broker does not offer",
         Reason::kBadAuthenticationMethod);
    Need(!list.present[kAuthenticationData], "it sent authentication data with no method",
         Reason::kProtocolError);
    connect.session_expiry_s =
        list.Number(kSessionExpiry)
            .value_or(is_5() || connect.clean_start ? 0 : kSessionNeverExpires);
    connect.capacity.in_flight =
        list.Number(kReceiveMaximumProperty).value_or(Capacity().in_flight);
    connect.capacity.packet_bytes =
        list.Number(kMaximumPacketSize).value_or(Capacity().packet_bytes);
    connect.client_id = Utf8(in_);
    if (has_will) connect.will = ReadWill(flags);
    if (has_user) connect.user = Utf8(in_);
    if (has_password) connect.password = in_.Text();
    return connect;
  }

  Publish ReadPublish(std::uint32_t flags) {
    const int qos = static_cast<int>(flags >> 1 & 3);
    Need(qos < 3 && (qos > 0 || (flags & 8) == 0), "the flags of a PUBLISH do not go together");
    const std::string_view topic = Utf8(in_);
    const std::uint16_t id = qos > 0 ? ReadId() : 0;
    Publish publish = ReadProperties(kPassedOn | SetOf({kMessageExpiry})).of_message;
    CheckTopic(topic);
    MqttMessage& message = publish.message;
    message.topic = topic;
    message.body = in_.Bytes(in_.rest.size());
    message.qos = qos;
    message.retained = (flags & 1) != 0;
    message.packet_id = id;
    return publish;
  }

  Subscribe ReadSubscribe() {
    Subscribe subscribe{ReadId()};
    const std::uint32_t label =
        ReadProperties(SetOf({kSubscriptionId})).Number(kSubscriptionId).value_or(0);
    Need(!in_.rest.empty(), "a SUBSCRIBE has no filter", Reason::kProtocolError);
    while (!in_.rest.empty() && !violation_) {
      Need(subscribe.filters.size() < kMostSubscriptions, "a SUBSCRIBE has over 1,000 filters",
           Reason::kQuotaExceeded);
      std::string filter = ReadFilter();
      const std::uint32_t bits = in_.Integer(1);
      Need(bits < (is_5() ? 0x30 : 3) && (bits & 3) < 3,
           "a subscription has options that do not exist");
      subscribe.filters.emplace_back(
          std::move(filter),
          SubscriptionOptions{.qos = static_cast<std::uint8_t>(bits & 3),
                              .no_local = (bits & 4) != 0,
                              .retain_as_published = (bits & 8) != 0,
                              .retained = static_cast<SubscriptionOptions::Retained>(bits >> 4),
                              .id = label});
    }
    return subscribe;
  }

  Unsubscribe ReadUnsubscribe() {
    Unsubscribe unsubscribe{ReadId()};
    ReadProperties(SetOf({}));
    Need(!in_.rest.empty(), "an UNSUBSCRIBE has no filter", Reason::kProtocolError);
    while (!in_.rest.empty() && !violation_) unsubscribe.filters.push_back(ReadFilter());
    return unsubscribe;
  }

  // MQTT 5 lets a packet end before its reason code, or before its properties.
  std::pair<std::uint32_t, PropertyList> ReadEnding(std::uint64_t allowed) {
    const std::uint32_t code = is_5() && !in_.rest.empty() ? in_.Integer(1) : 0;
    return {code,
            in_.rest.empty() ? PropertyList() : ReadProperties(allowed | SetOf({kReasonString}))};
  }

  std::uint16_t ReadAcknowledgement() {
    const std::uint16_t id = ReadId();
    ReadEnding(0);
    return id;
  }

  Request ReadByType(PacketType type, std::uint32_t flags) {
    if (!version_) return ReadConnect();
    switch (type) {
      case PacketType::kPublish:
        return ReadPublish(flags);
      case PacketType::kPuback:
        return Puback{ReadAcknowledgement()};
      case PacketType::kPubrel:
        return Pubrel{ReadAcknowledgement()};
      case PacketType::kSubscribe:
        return ReadSubscribe();
      case PacketType::kUnsubscribe:
        return ReadUnsubscribe();
      case PacketType::kPingreq:
        return Ping();
      case PacketType::kDisconnect: {
        const auto [code, list] = ReadEnding(SetOf({kSessionExpiry, kServerReference}));
        return Disconnect{.keeps_will = code != 0, .session_expiry_s = list.Number(kSessionExpiry)};
      }
      default:
        // The broker sends nothing at QoS 2, so PUBREC and PUBCOMP are among these.
        Need(false, "it sent a packet that is out of place", Reason::kProtocolError);
        return Ping();
    }
  }

  Fields in_;
  std::optional<Version>& version_;
  std::optional<Violation> violation_;
};

}  // namespace

void RequestReader::Add(std::string_view bytes) { buffer_.append(bytes); }

// A quiet connection keeps no buffer.
void RequestReader::Compact() {
  if (taken_ > 0) std::string(buffer_, std::exchange(taken_, 0)).swap(buffer_);
}

std::optional<Request> RequestReader::Next(std::size_t max_packet_bytes) {
  constexpr std::size_t kLongestHeader = 5;
  const std::string_view unread = std::string_view(buffer_).substr(taken_);
  Fields stream{unread};
  const std::uint32_t first = stream.Integer(1);
  const auto type = static_cast<PacketType>(first >> 4);
  if (!version_ && !unread.empty() &&
      first != static_cast<std::uint32_t>(PacketType::kConnect) << 4)
    return Violation{Reason::kProtocolError, first == kTlsHandshakeRecord
                                                 ? "it began TLS, which this address does not have"
                                                 : kNotMqtt};
  const std::size_t size = stream.VariableInteger();
  if (stream.broken && unread.size() >= kLongestHeader)
    return Violation{Reason::kMalformed, kNotMqtt};

  awaited_bytes_ = stream.broken ? 0 : unread.size() - stream.rest.size() + size;
  if (awaited_bytes_ > max_packet_bytes)
    return Violation{Reason::kTooLarge,
                     "a packet is over max_packet_size, or an eighth of the log's max_size",
                     /*loses_message=*/type == PacketType::kPublish && (first & 6) == 0};
  if (type != PacketType::kPublish &&
      awaited_bytes_ > (version_ ? kMostControlBytes : kMostConnectBytes))
    return Violation{Reason::kTooLarge, version_ ? "a packet other than PUBLISH is over 256 KiB"
                                                 : "its CONNECT is over 64 KiB"};
  if (stream.broken || stream.rest.size() < size) {
    Compact();
    return std::nullopt;
  }
  taken_ += std::exchange(awaited_bytes_, 0);
  return Parser(stream.Bytes(size), version_).Read(type, first & 0x0F);
}

// It is the body of an MQTT 5 PUBLISH, after a byte with that packet's flags.
std::string Serialize(const Publish& publish) {
  const MqttMessage& message = publish.message;
  return Integer(message.qos << 1 | (message.retained ? 1 : 0), 1) + Text(message.topic) +
         (message.qos > 0 ? Integer(1, 2) : "") +
         Properties(Version::k5,
                    publish.properties +
                        (publish.lifetime_s ? Number(kMessageExpiry, *publish.lifetime_s) : "")) +
         message.body;
}

std::optional<Publish> Deserialize(std::string_view stored) {
  Fields fields{stored};
  const std::uint32_t flags = fields.Integer(1);
  std::optional<Version> version = Version::k5;
  Request request = Parser(fields.rest, version).Read(PacketType::kPublish, flags);
  auto* const publish = std::get_if<Publish>(&request);
  return publish == nullptr ? std::nullopt : std::optional(std::move(*publish));
}

}  // namespace forebay::mqtt::broker
