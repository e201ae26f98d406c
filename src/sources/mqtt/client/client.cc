#include "sources/mqtt/client/client.h"

#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt {
namespace {

constexpr Duration kWelcomeTimeout = 20s;
constexpr Duration kLongestClose = 1s;
constexpr std::size_t kEnoughBytesRead = 1 << 20;
constexpr std::size_t kMaxPublishBytes = 255 << 20;
constexpr int kSessionTakenOver = 0x8E;

// The codes under 128 are those of MQTT 3.1.1.
Status ExplainRefusedLogin(const std::string& address, Version version, int code) {
  const std::string said =
      fmt::format("the broker at {} refused the connection: {}", address, DescribeRefusal(code));
  switch (code) {
    case 0x01:
    case 0x84:
      return Fail(Code::kFailedPrecondition, R"({}; set mqtt_version = "{}")", said,
                  version == Version::k5 ? "3.1.1" : "5");
    case 0x02:
    case 0x85:
      return Fail(Code::kFailedPrecondition, "{}; set a client_id that it allows", said);
    case 0x04:
    case 0x05:
    case 0x86:
    case 0x87:
    case 0x8A:
      return Fail(Code::kPermissionDenied,
                  "{}; check username and password, or the client's certificate", said);
    default:
      return Fail(Code::kUnavailable, "{}", said);
  }
}

}  // namespace

Client::Client(const Options& options, const Session& session, Dialer& dialer, const Clock& clock)
    : address_(options.address()),
      version_(options.version),
      clock_(clock),
      socket_(dialer.Dial()),
      login_(EncodeConnect(version_, {session.client_id, session.persistent, options.username,
                                      options.password.get(), options.keepalive})),
      deadline_(clock.Now() + kWelcomeTimeout),
      reader_(options.version),
      keepalive_(options.keepalive) {}

std::optional<Status> Client::AwaitWelcome() {
  if (std::optional<Status> connected = socket_->Connected()) {
    if (!connected->ok()) return connected;
    if (!login_.empty()) {
      Send(std::exchange(login_, ""));
      deadline_ = clock_.Now() + kWelcomeTimeout;
    }
    bytes_read_ = 0;
    if (auto first = NextPacket(); !first.ok() || *first) return TakeWelcome(std::move(first));
  }
  if (clock_.Now() < deadline_) return std::nullopt;
  return Fail(Code::kDeadlineExceeded, "the broker at {} does not answer", address_);
}

Status Client::TakeWelcome(Result<std::optional<Packet>> first) {
  if (first.ok() && (*first)->type != PacketType::kConnack)
    first = Ended("it sent something that is not MQTT");
  if (!first.ok())
    return Fail(Code::kUnavailable,
                "{}, before it had answered; check that port and whether it expects mqtts:// or "
                "a client certificate",
                Message(first.status()));
  if ((*first)->code != 0) return ExplainRefusedLogin(address_, version_, (*first)->code);
  welcome_ = (*first)->welcome;
  keepalive_ = welcome_.keepalive.value_or(keepalive_);
  return Ok();
}

int Client::Subscribe(Subscription subscription) {
  if (!welcome_.has_subscription_ids) subscription.id = 0;
  Send(EncodeSubscribe(version_, NextId(), subscription));
  return last_id_;
}

int Client::Unsubscribe(const std::string& filter) {
  Send(EncodeUnsubscribe(version_, NextId(), filter));
  return last_id_;
}

Status Client::Publish(const MqttMessage& message) {
  if (!IsValidTopic(message.topic)) return Invalid("that is not a topic to publish to");
  if (message.body.size() > kMaxPublishBytes) return Invalid("the message is too large for MQTT");
  if (message.qos > welcome_.max_qos)
    return Fail(Code::kFailedPrecondition, "the broker takes no message at QoS {}", message.qos);
  Send(EncodePublish(version_, message.qos > 0 ? NextId() : 0, message));
  return Ok();
}

void Client::Acknowledge(std::span<const Receipt> receipts) {
  std::string bytes;
  // QoS 2 comes only in a session that another program began.
  for (const Receipt& receipt : receipts)
    bytes += EncodeAcknowledgement(receipt.qos == 1 ? PacketType::kPuback : PacketType::kPubrec,
                                   receipt.packet_id);
  if (!bytes.empty()) Send(bytes);
}

bool Client::Ping() {
  if (pinged_at_) return false;
  pinged_at_ = clock_.Now();
  Send(EncodeEmpty(PacketType::kPingreq));
  return true;
}

Client::Inbox Client::Read() {
  Inbox inbox;
  bytes_read_ = 0;
  while (inbox.ended.ok() && inbox.messages.size() < kReceiveMaximum) {
    auto packet = NextPacket();
    if (packet.ok() && !*packet) {
      inbox.drained = bytes_read_ < kEnoughBytesRead;
      break;
    }
    inbox.ended = packet.ok() ? Take(**packet, inbox) : packet.status();
  }
  if (inbox.ended.ok()) inbox.ended = KeepAlive(inbox.drained);
  return inbox;
}

Result<std::optional<Packet>> Client::NextPacket() {
  while (true) {
    auto packet = reader_.Next();
    if (!packet.ok()) return Ended(Message(packet.status()));
    if (*packet || bytes_read_ >= kEnoughBytesRead) return packet;
    const Result<std::string_view> bytes = socket_->Read();
    if (!bytes.ok()) return Ended(Message(bytes.status()));
    if (bytes->empty()) return std::nullopt;
    heard_at_ = clock_.Now();
    bytes_read_ += bytes->size();
    reader_.Add(*bytes);
  }
}

Status Client::Take(Packet& packet, Inbox& inbox) {
  switch (packet.type) {
    case PacketType::kPublish:
      inbox.messages.push_back(std::move(packet.message));
      return Ok();
    case PacketType::kPubrel:
      Send(EncodeAcknowledgement(PacketType::kPubcomp, packet.id));
      return Ok();
    case PacketType::kPingresp:
      inbox.ping_answered = std::exchange(pinged_at_, std::nullopt).has_value();
      return Ok();
    case PacketType::kDisconnect:
      if (packet.code == kSessionTakenOver)
        return Fail(Code::kAborted, "another client has connected with the same id");
      if (packet.code < kFirstRefusal) return Ended("it was closed");
      return Fail(Code::kUnavailable, "the broker at {} disconnected: {}", address_,
                  DescribeRefusal(packet.code));
    case PacketType::kConnack:
      return Ended("it sent a second CONNACK");
    default:
      inbox.answers.emplace_back(packet.id, packet.code);
      return Ok();
  }
}

Duration Client::silence() const {
  return pinged_at_ ? clock_.Now() - std::max(*pinged_at_, heard_at_) : Duration();
}

Status Client::KeepAlive(bool drained) {
  if (drained && silence() > keepalive_) return Ended("it went silent");
  if (clock_.Now() >= std::min(sent_at_, heard_at_) + keepalive_) Ping();
  return Ok();
}

void Client::Close() {
  Send(EncodeEmpty(PacketType::kDisconnect));
  socket_->Finish();
  deadline_ = clock_.Now() + kLongestClose;
}

bool Client::AwaitClosed() {
  while (clock_.Now() < deadline_) {
    const Result<std::string_view> discarded = socket_->Read();
    if (!discarded.ok()) return true;
    if (discarded->empty()) return false;
  }
  return true;
}

void Client::Send(std::string_view bytes) {
  sent_at_ = clock_.Now();
  socket_->Write(bytes);
}

std::uint16_t Client::NextId() { return last_id_ = last_id_ % 65'535 + 1; }

Status Client::Ended(std::string_view why) const {
  return Fail(Code::kUnavailable, "the connection to the broker at {} ended ({})", address_, why);
}

}  // namespace forebay::mqtt
