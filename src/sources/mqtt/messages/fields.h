// The integers, texts and properties that MQTT's packets are made of.
#pragma once

#include "sources/mqtt/messages/packets.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt {

// By their numbers in the specification.
enum Property : std::uint8_t {
  kPayloadFormat = 0x01,
  kMessageExpiry = 0x02,
  kContentType = 0x03,
  kResponseTopic = 0x08,
  kCorrelationData = 0x09,
  kSubscriptionId = 0x0B,
  kSessionExpiry = 0x11,
  kAssignedClientId = 0x12,
  kServerKeepalive = 0x13,
  kAuthenticationMethod = 0x15,
  kAuthenticationData = 0x16,
  kWantsProblemInformation = 0x17,
  kWillDelay = 0x18,
  kWantsResponseInformation = 0x19,
  kServerReference = 0x1C,
  kReasonString = 0x1F,
  kReceiveMaximumProperty = 0x21,
  kTopicAliasMaximum = 0x22,
  kTopicAlias = 0x23,
  kMaximumQos = 0x24,
  kUserProperty = 0x26,
  kMaximumPacketSize = 0x27,
  kHasSubscriptionIds = 0x29,
  kHasSharedSubscriptions = 0x2A,
};

// How a property's value is written: an integer of 1, 2 or 4 bytes, a (v)ariable one, (t)ext or
// bytes, or a (p)air of texts. A dot means that there is no such property.
constexpr char FormOf(std::uint32_t property) {
  constexpr std::string_view kForms = ".14t....tt.v.....4t2.tt141t.t..t.22211p4111";
  return property < kForms.size() ? kForms[property] : '.';
}
static_assert(FormOf(kUserProperty) == 'p' && FormOf(kSessionExpiry) == '4');

inline std::string Integer(std::uint32_t value, int bytes) {
  std::string out;
  while (bytes-- > 0) out += static_cast<char>(value >> 8 * bytes);
  return out;
}

inline std::string Long(std::uint64_t value) { return Integer(value >> 32, 4) + Integer(value, 4); }

inline std::string VariableInteger(std::size_t value) {
  std::string out;
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  return out + static_cast<char>(value);
}

inline std::string Text(std::string_view text) {
  FOREBAY_CHECK(text.size() <= kMaxTextBytes);
  return Integer(text.size(), 2).append(text);
}

inline std::string Properties(Version version, const std::string& all = "") {
  return version == Version::k5 ? VariableInteger(all.size()) + all : "";
}

inline std::string Frame(PacketType type, int flags, std::string_view rest) {
  return (Integer(static_cast<int>(type) << 4 | flags, 1) + VariableInteger(rest.size()))
      .append(rest);
}

// Reads fields in turn. Past the end it gives zeros and empty text, and is `broken`.
struct Fields {
  std::string_view rest;
  bool broken = false;

  std::string_view Bytes(std::size_t count) {
    broken |= count > rest.size();
    const std::string_view bytes = rest.substr(0, broken ? 0 : count);
    rest.remove_prefix(broken ? rest.size() : count);
    return bytes;
  }
  std::uint32_t Integer(int bytes) {
    std::uint32_t value = 0;
    for (const unsigned char byte : Bytes(bytes)) value = value << 8 | byte;
    return value;
  }
  std::uint64_t Long() {
    const std::uint64_t high = Integer(4);
    return high << 32 | Integer(4);
  }
  std::uint32_t VariableInteger() {
    std::uint32_t value = 0;
    for (int shift = 0; shift < 28; shift += 7) {
      const std::uint32_t byte = Integer(1);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    broken = true;
    return 0;
  }
  std::string_view Text() { return Bytes(Integer(2)); }
};

// A property whose value is an integer.
inline std::string Number(Property property, std::uint32_t value) {
  const char form = FormOf(property);
  return Integer(property, 1) + (form == 'v' ? VariableInteger(value) : Integer(value, form - '0'));
}

}  // namespace forebay::mqtt
