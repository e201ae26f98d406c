// The half of the broker that knows no connection: what becomes of sessions, subscriptions and
// messages, and what each reply must wait for. For one thread.
#pragma once

#include "sources/mqtt/broker/recorder.h"
#include "sources/mqtt/broker/router.h"

namespace forebay::mqtt::broker {

class Exchange {
 public:
  // `options` must outlive it. `on_mail` is as for Router.
  Exchange(const relay::Port& port, const Options& options, EncodeMessage encode,
           std::function<void(ConnectionId)> on_mail);
  // Call it first, and whenever `options` has changed. A user who has gone must have no connection.
  Status Configure();
  // True if a broker at `address` has left that state.
  static bool WasAt(const std::string& address, const relay::SourceState& state);

  // The connection that has this client's session now; 0 if none.
  ConnectionId ConnectionOf(const std::string& user, const std::string& client_id);
  struct Joined {
    Session* session = nullptr;  // null if there is no room for it
    bool is_resumed = false;
  };
  // The session must have no connection.
  Joined Join(ConnectionId connection, const std::string& user, Connect connect);
  // Its will is published, now or after its delay. The session may end.
  void Leave(Session& session);
  void OnDisconnect(Session& session, const Disconnect& disconnect);

  // The granted QoS, or a Reason.
  std::uint8_t Subscribe(Session& session, const std::string& filter, SubscriptionOptions options);
  Sessions& sessions() { return sessions_; }
  // What an answer to the session's client must wait for, so that it still holds after a restart.
  Mark MarkOfState(const Session& session);

  // True if the message is to be logged, and the log takes nothing now.
  bool LacksRoomFor(const Publish& publish) const;
  // Logs the message and passes it on, unless it is a repeat. One that LacksRoomFor is only passed
  // on, and is a loss. Returns what its acknowledgement must wait for.
  Mark Take(Session& session, Publish publish);

  Recorder& recorder() { return recorder_; }
  const Recorder& recorder() const { return recorder_; }
  Router& router() { return router_; }
  // Call it a few times a second. It ends sessions, and publishes wills and rebirth requests.
  void Sweep();
  // Ends a turn of the broker.
  void Flush();

 private:
  relay::StateChanges TakeChanges();
  bool MakeRoomFor(const Session& session, std::size_t bytes);
  void PublishWill(Session& session);
  void End(Session& session);

  const relay::Port port_;
  const Clock& clock_;
  const Options& options_;
  PostOffice office_;
  Sessions sessions_;
  Router router_;
  Recorder recorder_;
  bool loaded_ = false;
  relay::StateChanges own_changes_;
  Instant expire_retained_at_;
};

}  // namespace forebay::mqtt::broker
