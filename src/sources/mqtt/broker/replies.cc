#include "sources/mqtt/broker/replies.h"

#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/messages/fields.h"

namespace forebay::mqtt::broker {
namespace {

std::string Byte(Reason reason) { return Integer(static_cast<std::uint32_t>(reason), 1); }

}  // namespace

std::string EncodeConnack(Version version, const Greeting& greeting) {
  // With no Topic Alias Maximum, a client may use no alias.
  std::string properties = Number(kReceiveMaximumProperty, kMostUnacknowledged) +
                           Number(kMaximumPacketSize, greeting.max_packet_bytes) +
                           Number(kHasSharedSubscriptions, 0);
  if (!greeting.assigned_client_id.empty())
    properties += Integer(kAssignedClientId, 1) + Text(greeting.assigned_client_id);
  return Frame(PacketType::kConnack, 0,
               Integer(greeting.session_present ? 1 : 0, 1) + Byte(Reason::kSuccess) +
                   Properties(version, properties));
}

std::string EncodeRefusal(Version version, Reason reason) {
  if (version == Version::k5)
    return Frame(PacketType::kConnack, 0, Integer(0, 1) + Byte(reason) + Properties(version));
  const auto with_code = [](std::uint32_t code) {
    return Frame(PacketType::kConnack, 0, Integer(code, 2));
  };
  switch (reason) {
    case Reason::kUnsupportedVersion:
      return with_code(1);
    case Reason::kBadClientId:
      return with_code(2);
    case Reason::kQuotaExceeded:
      return with_code(3);
    case Reason::kBadLogin:
      return with_code(4);
    case Reason::kNotAuthorized:
      return with_code(5);
    default:
      return "";
  }
}

std::string EncodeReceipt(Version version, PacketType type, std::uint16_t id, Reason reason) {
  if (version == Version::k311 || reason == Reason::kSuccess)
    return EncodeAcknowledgement(type, id);
  return Frame(type, 0, Integer(id, 2) + Byte(reason));
}

std::string EncodeOutcomes(Version version, PacketType type, std::uint16_t id, std::string codes) {
  if (version == Version::k311) {
    if (type == PacketType::kUnsuback) codes.clear();
    for (char& code : codes)
      code = static_cast<char>(std::min<int>(static_cast<unsigned char>(code), kFirstRefusal));
  }
  return Frame(type, 0, Integer(id, 2) + Properties(version) + codes);
}

std::string EncodeDisconnect(Version version, Reason reason) {
  return version == Version::k5
             ? Frame(PacketType::kDisconnect, 0, Byte(reason) + Properties(version))
             : "";
}

}  // namespace forebay::mqtt::broker
