// An MQTT broker with persistent sessions, which speaks the real packets. It knows only QoS 1, and
// every filter matches every message.
#pragma once

#include <deque>
#include <memory>

#include "sources/mqtt/client/socket.h"
#include "tests/simulation/world.h"

namespace forebay::simulation {

class Broker final : public mqtt::Dialer {
 public:
  explicit Broker(World& world) : world_(world) {}

  std::unique_ptr<mqtt::Socket> Dial() override;
  // Each session that has a subscription keeps it until it is acknowledged there.
  void Publish(const std::string& body);
  // Sends what the sessions have.
  void Step();
  // What is on its way is lost. A `silent` cut is noticed by neither end.
  void CutLinks(bool silent);
  // As when it restarts with no persistence.
  void ForgetSessions();

  // The client ids that have a session.
  std::vector<std::string> ids() const;
  bool has_subscriber() const;
  std::int64_t unacknowledged() const;
  bool is_connected(const std::string& id) const;

  Instant down_until;
  std::set<std::string> forbidden_ids;

 private:
  class Socket;
  struct Link;
  struct Request;
  struct Kept {
    std::string body;
    int packet_id = 0;  // once it has been sent
  };
  struct Session {
    std::set<std::string> filters;
    std::deque<Kept> kept;
    int last_id = 0;
    bool persistent = true;
    std::shared_ptr<Link> link;
  };

  void Take(const std::shared_ptr<Link>& link, Request request);
  void Admit(const std::shared_ptr<Link>& link, Request& connect);
  void Reply(const std::shared_ptr<Link>& link, int first_byte, const std::string& rest);
  void HangUp(const std::shared_ptr<Link>& link);

  World& world_;
  const std::shared_ptr<int> alive_ = std::make_shared<int>();
  std::map<std::string, Session> sessions_;
  std::vector<std::weak_ptr<Link>> links_;
};

}  // namespace forebay::simulation
