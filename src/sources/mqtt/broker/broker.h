// An MQTT broker whose acknowledgement means that the log has synced the message. A state machine
// for one thread: it is given bytes and a clock, and never waits.
#pragma once

#include <unordered_map>

#include "sources/mqtt/broker/connection.h"
#include "sources/mqtt/broker/exchange.h"
#include "sources/mqtt/broker/roster.h"

namespace forebay::mqtt::broker {

class Broker {
 public:
  Broker(const relay::Port& port, EncodeMessage encode, std::size_t most_connections);
  // Call it first, and again for each new config. Clients stay connected, unless their user has
  // gone or has another password.
  Status Configure(Options options);
  // It wants no more bytes or connections until the next Configure, and still sends what it owes.
  void StopReading();
  // For the end. Wills stay in the log, and are published at the next start.
  void SayGoodbye();
  bool is_idle() const { return exchange_.recorder().is_idle(); }

  bool wants_connections() const;
  ConnectionId Open(std::string address);
  // Call it before the first bytes, if the client has a verified certificate.
  void Certify(ConnectionId id, std::string name) {
    connections_.at(id).certified_name = std::move(name);
  }
  // Read only while it WantsBytes. One read that has begun may end later.
  void OnBytes(ConnectionId id, std::string_view bytes);
  // What TakeOutput gave has been written.
  void OnWritten(ConnectionId id) { changed_.insert(id); }
  // A write has failed. What the client has sent is still read, if that can be done soon.
  void OnWriteFailed(ConnectionId id);
  // The connection has ended, or IsOver. The id is then no longer valid.
  void OnEnded(ConnectionId id, const std::string& handshake_failure = "");

  // Call it after the calls above, by the instant returned, when the log commits, and when there is
  // new room.
  Instant Step();
  // The connections for which one of the next three may give another answer than before.
  std::set<ConnectionId> TakeChanged() { return std::exchange(changed_, {}); }
  bool WantsBytes(ConnectionId id) const;
  // Some of what is to be sent. Ask again only after OnWritten, unless it is empty.
  std::string TakeOutput(ConnectionId id);
  // TakeOutput has given its last.
  bool IsOver(ConnectionId id) const;

 private:
  using Phase = Connection::Phase;

  void ReadRequests(Connection& connection);
  void Handle(Connection& connection, Connect& connect);
  void Handle(Connection& connection, Publish& publish);
  void Handle(Connection& connection, Subscribe& subscribe);
  void Handle(Connection& connection, const Unsubscribe& unsubscribe);
  void Handle(Connection& connection, const Pubrel& pubrel);
  void Handle(Connection& connection, const Disconnect& disconnect);
  void Handle(Connection& connection, const Violation& violation);
  static void Handle(Connection& connection, const Puback& puback);
  static void Handle(Connection& connection, const Ping& ping);
  void Admit(Connection& connection, Publish& publish);
  Publish TakeHeld(Connection& connection);

  void Refuse(Connection& connection, Reason reason, const std::string& why);
  // With no reason, the client is told nothing.
  void Close(Connection& connection, std::optional<Reason> reason = std::nullopt);
  // The same, where the client may have sent more than the broker has read.
  void CloseUnread(Connection& connection, std::optional<Reason> reason);
  void Enter(Connection& connection, Phase phase);
  // Does what has become possible for a connection. False if it then waits for nothing.
  bool Advance(Connection& connection);
  bool MustHoldUp(Connection& connection);
  void EnforceTimeouts(Connection& connection);
  void ReportState();

  const relay::Port port_;
  const Clock& clock_;
  const std::size_t most_connections_;
  Options options_;
  Exchange exchange_;
  Roster roster_;

  std::unordered_map<ConnectionId, Connection> connections_;
  ConnectionId last_id_ = 0;
  std::set<ConnectionId> unsettled_;  // those that Advance must look at
  std::set<ConnectionId> changed_;
  std::size_t held_bytes_ = 0;
  std::size_t granted_bytes_ = 0;
  bool reading_ = false;
  Instant sweep_at_;
  std::optional<Status> reported_;
};

}  // namespace forebay::mqtt::broker
