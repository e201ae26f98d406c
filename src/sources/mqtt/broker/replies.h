// Writes the packets that the broker sends, but for PUBLISH. No I/O.
#pragma once

#include "sources/mqtt/broker/requests.h"

namespace forebay::mqtt::broker {

struct Greeting {
  bool session_present = false;
  std::string assigned_client_id;  // empty if the client has named itself
  std::uint32_t max_packet_bytes = 0;
};

// With MQTT 5, it also says what the broker does not support.
std::string EncodeConnack(Version version, const Greeting& greeting);
// A CONNACK that refuses. Empty where MQTT 3.1.1 wants the connection closed without one.
std::string EncodeRefusal(Version version, Reason reason);
// PUBACK, PUBREC or PUBCOMP. MQTT 3.1.1 has no place for a reason.
std::string EncodeReceipt(Version version, PacketType type, std::uint16_t id,
                          Reason reason = Reason::kSuccess);
// SUBACK or UNSUBACK. `codes` has a granted QoS or a Reason for each filter.
std::string EncodeOutcomes(Version version, PacketType type, std::uint16_t id, std::string codes);
// Empty for MQTT 3.1.1, where a server sends none.
std::string EncodeDisconnect(Version version, Reason reason);

}  // namespace forebay::mqtt::broker
