// The packets of MQTT 3.1.1 and 5 that a client writes and reads. No I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/status.h"
#include "sources/mqtt/messages/message.h"

namespace forebay::mqtt {

enum class Version { k5, k311 };

// By their numbers in the specification.
enum class PacketType : std::uint8_t {
  kConnect = 1,
  kConnack,
  kPublish,
  kPuback,
  kPubrec,
  kPubrel,
  kPubcomp,
  kSubscribe,
  kSuback,
  kUnsubscribe,
  kUnsuback,
  kPingreq,
  kPingresp,
  kDisconnect,
};

// A code from this one up says that the broker has refused.
constexpr int kFirstRefusal = 128;
constexpr std::uint32_t kSessionNeverExpires = 0xFFFFFFFF;
// How many unacknowledged messages an MQTT 5 broker may send. The relay reads nothing while it
// waits for a sync, so this many must cover that time.
constexpr std::uint16_t kReceiveMaximum = 4096;

struct Login {
  std::string client_id;
  bool persistent = false;  // the broker should keep the session, and its messages, for good
  std::string username;
  std::string password;
  Duration keepalive{};
};

struct Subscription {
  std::string filter;
  int qos = 1;
  bool wants_retained = false;  // even if the session has this filter already
  std::uint32_t id = 0;         // for MQTT 5 to label its messages with; 0 for none
};

// What a CONNACK says.
struct Welcome {
  bool session_present = false;
  std::optional<Duration> keeps_session_for;  // if the broker has set a limit of its own
  std::optional<Duration> keepalive;          // likewise
  int receive_maximum = 65'535;
  int max_qos = 2;
  bool has_subscription_ids = false;
};

// A packet from a broker.
struct Packet {
  PacketType type = PacketType::kPublish;
  std::uint16_t id = 0;  // of what it answers
  int code = 0;          // 0, the QoS that a subscription got, or why something was refused
  Welcome welcome;
  MqttMessage message;
};

std::string EncodeConnect(Version version, const Login& login);
std::string EncodeSubscribe(Version version, std::uint16_t id, const Subscription& subscription);
std::string EncodeUnsubscribe(Version version, std::uint16_t id, std::string_view filter);
// Of the message it takes the topic, body and QoS.
std::string EncodePublish(Version version, std::uint16_t id, const MqttMessage& message);
// PUBACK, PUBREC or PUBCOMP.
std::string EncodeAcknowledgement(PacketType type, std::uint16_t id);
// PINGREQ or DISCONNECT.
std::string EncodeEmpty(PacketType type);

// Cuts a broker's bytes into packets. It keeps only the topic and id of a message that is too large
// to store, so it never holds much more than kMaxBodyBytes.
class PacketReader {
 public:
  explicit PacketReader(Version version) : version_(version) {}

  void Add(std::string_view bytes);
  // Nothing until a whole packet has been added. A failure is final, and quotes nothing.
  Result<std::optional<Packet>> Next();

 private:
  const Version version_;
  std::string buffer_;
  std::size_t taken_ = 0;            // of buffer_
  std::optional<Packet> oversized_;  // whose rest is being passed over
  std::size_t to_skip_ = 0;
};

// Why a broker gave `code` to a request or a connection.
std::string DescribeRefusal(int code);

}  // namespace forebay::mqtt
