// One connection to a broker. A state machine for one thread, which never waits.
//
// Only Acknowledge acknowledges a message. Reading, subscribing, pinging and closing never do, so
// the caller alone decides when the broker may let go of one.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sources/mqtt/client/options.h"
#include "sources/mqtt/client/socket.h"
#include "sources/mqtt/messages/message.h"
#include "sources/mqtt/messages/packets.h"

namespace forebay::mqtt {

class Client {
 public:
  struct Session {
    std::string client_id;
    bool persistent = false;  // the broker should keep it, and its messages, while we are away
  };
  // What the broker has sent.
  struct Inbox {
    std::vector<MqttMessage> messages;
    // By request: the QoS that a subscription got, or a refusal of 128 or more.
    std::vector<std::pair<int, int>> answers;
    bool ping_answered = false;
    bool drained = false;  // nothing more had arrived
    Status ended;          // the messages came before this; Aborted if another client took over

    bool empty() const { return drained && messages.empty() && answers.empty() && ended.ok(); }
  };
  // What acknowledging a message takes.
  struct Receipt {
    std::uint16_t packet_id = 0;
    int qos = 0;
  };

  // It begins to connect.
  Client(const Options& options, const Session& session, Dialer& dialer, const Clock& clock);

  // Call it until it gives an outcome. The other methods are for after a success, which means that
  // the broker has accepted the connection.
  std::optional<Status> AwaitWelcome();
  const Welcome& welcome() const { return welcome_; }

  // Each returns the number that its answer will have.
  int Subscribe(Subscription subscription);
  int Unsubscribe(const std::string& filter);
  Status Publish(const MqttMessage& message);
  // Give the receipts in the order in which their messages came.
  void Acknowledge(std::span<const Receipt> receipts);
  // The answer shows that the broker has read all that went before. False, and nothing is sent,
  // while an earlier ping has no answer.
  bool Ping();

  // What has come, up to about a block's worth. It also pings when the keepalive asks for that.
  Inbox Read();
  // How long a ping has waited with nothing at all heard; zero if none waits.
  Duration silence() const;
  // Disconnects in a way that lets the broker read all that was sent. Closing a socket that has
  // unread bytes resets it, so keep the client, and call AwaitClosed, until that is true.
  void Close();
  bool AwaitClosed();

 private:
  // Nothing if no whole packet has come.
  Result<std::optional<Packet>> NextPacket();
  Status TakeWelcome(Result<std::optional<Packet>> first);
  Status Take(Packet& packet, Inbox& inbox);
  Status KeepAlive(bool drained);
  void Send(std::string_view bytes);
  std::uint16_t NextId();
  Status Ended(std::string_view why) const;

  const std::string address_;
  const Version version_;
  const Clock& clock_;
  const std::unique_ptr<Socket> socket_;
  std::string login_;  // until it is sent
  Instant deadline_;   // of connecting, of the welcome, or of closing
  PacketReader reader_;
  Welcome welcome_;
  Duration keepalive_;
  std::uint16_t last_id_ = 0;
  std::size_t bytes_read_ = 0;  // in this Read
  Instant sent_at_;
  Instant heard_at_;
  std::optional<Instant> pinged_at_;  // until the answer comes
};

}  // namespace forebay::mqtt
