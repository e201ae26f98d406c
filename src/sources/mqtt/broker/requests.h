// Reads the packets that a client sends, as strictly as the specifications ask of a server. No I/O.
#pragma once

#include <variant>

#include "sources/mqtt/messages/packets.h"

namespace forebay::mqtt::broker {

// MQTT 5's reason codes.
enum class Reason : std::uint8_t {
  kSuccess = 0x00,
  kNoSuchSubscription = 0x11,
  kMalformed = 0x81,
  kProtocolError = 0x82,
  kUnsupportedVersion = 0x84,
  kBadClientId = 0x85,
  kBadLogin = 0x86,
  kNotAuthorized = 0x87,
  kShuttingDown = 0x8B,
  kBadAuthenticationMethod = 0x8C,
  kKeepaliveRanOut = 0x8D,
  kTakenOver = 0x8E,
  kBadFilter = 0x8F,
  kBadTopic = 0x90,
  kBadTopicAlias = 0x94,
  kTooLarge = 0x95,
  kQuotaExceeded = 0x97,
  kNoSharedSubscriptions = 0x9E,
};

struct Publish {
  MqttMessage message;  // `retained` is the publisher's flag
  // The properties that subscribers get unchanged, as they were written.
  std::string properties;
  std::optional<std::uint32_t> lifetime_s;
  std::optional<Instant> held_since;  // if it has had to wait for room in the log
};

struct Will {
  Publish publish;
  std::uint32_t delay_s = 0;
};

// What a client can take.
struct Capacity {
  std::uint16_t in_flight = 65'535;
  std::uint32_t packet_bytes = 1 << 28;
};

struct Connect {
  bool clean_start = false;
  std::uint16_t keepalive_s = 0;
  std::uint32_t session_expiry_s = 0;  // with MQTT 3.1.1, as its Clean Session flag implies
  std::string client_id;
  std::string user;
  std::optional<std::string> password;
  std::optional<Will> will;
  Capacity capacity;
};

struct SubscriptionOptions {
  enum class Retained : std::uint8_t { kSend, kSendIfNew, kSkip };

  std::uint8_t qos = 0;
  bool no_local = false;
  bool retain_as_published = false;
  Retained retained = Retained::kSend;
  std::uint32_t id = 0;  // 0 for none
  bool operator==(const SubscriptionOptions&) const = default;
};

struct Subscribe {
  std::uint16_t id = 0;
  std::vector<std::pair<std::string, SubscriptionOptions>> filters;
};

struct Unsubscribe {
  std::uint16_t id = 0;
  std::vector<std::string> filters;
};

struct Puback {
  std::uint16_t id = 0;
};

struct Pubrel {
  std::uint16_t id = 0;
};

struct Ping {};

struct Disconnect {
  bool keeps_will = false;
  std::optional<std::uint32_t> session_expiry_s;
};

// What ends the connection.
struct Violation {
  Reason reason = Reason::kMalformed;
  const char* why = "";
  bool loses_message = false;  // at QoS 0, so its sender will not repeat it
};

using Request = std::variant<Connect, Publish, Subscribe, Unsubscribe, Puback, Pubrel, Ping,
                             Disconnect, Violation>;

// Cuts a client's bytes into requests. The first is a Connect or a Violation, and no later one is a
// Connect.
class RequestReader {
 public:
  void Add(std::string_view bytes);
  // Nothing until a whole packet has been added. A packet that is too large is a Violation as soon
  // as its size is known. Do not call it after a Violation.
  std::optional<Request> Next(std::size_t max_packet_bytes);

  // That of the CONNECT, once as much has been read.
  std::optional<Version> version() const { return version_; }
  // The size of the packet that the last Next found unfinished; 0 if it is not known.
  std::size_t awaited_bytes() const { return awaited_bytes_; }
  // Avoids the spare capacity that growing step by step would leave.
  void ReserveAwaited() { buffer_.reserve(awaited_bytes_ + (64 << 10)); }

 private:
  void Compact();

  std::string buffer_;
  std::size_t taken_ = 0;  // of buffer_
  std::size_t awaited_bytes_ = 0;
  std::optional<Version> version_;
};

// As the log holds a will or a retained message. The second gives nothing for other bytes.
std::string Serialize(const Publish& publish);
std::optional<Publish> Deserialize(std::string_view stored);

}  // namespace forebay::mqtt::broker
