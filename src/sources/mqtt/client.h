// One connection to a broker. For one thread.
//
// Only Acknowledge acknowledges a message. Reading, subscribing, pinging and closing never do, so
// the caller alone decides when the broker may let go of one.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "sources/mqtt/message.h"
#include "sources/mqtt/options.h"
#include "sources/mqtt/packets.h"
#include "sources/mqtt/socket.h"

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
  };
  // What acknowledging a message takes.
  struct Receipt {
    std::uint16_t packet_id = 0;
    int qos = 0;
  };

  // Returns once the broker has accepted the connection.
  static Result<std::unique_ptr<Client>> Connect(const Options& options, const Session& session,
                                                 const std::stop_token& stop = {});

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

  // Waits up to `patience` for something to come, and reads about a block's worth at most. It also
  // pings when the keepalive asks for that.
  Inbox Read(Duration patience);
  // How long a ping has waited with nothing at all heard; zero if none waits.
  Duration silence() const;
  // Disconnects in a way that lets the broker read all that was sent.
  void Close();

 private:
  Client(const Options& options, std::unique_ptr<Socket> socket);
  Status AwaitWelcome(Instant deadline, const std::stop_token& stop);
  // Nothing if no whole packet has come by `deadline`.
  Result<std::optional<Packet>> NextPacket(Instant deadline);
  Status Take(Packet& packet, Inbox& inbox);
  Status KeepAlive(bool drained);
  void Send(std::string_view bytes);
  std::uint16_t NextId();
  Status Ended(std::string_view why) const;

  const std::string address_;
  const Version version_;
  const std::unique_ptr<Socket> socket_;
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
