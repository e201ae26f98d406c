// Passes messages on to the sessions that subscribe to them, and keeps the retained ones.
#pragma once

#include "sources/mqtt/broker/options.h"
#include "sources/mqtt/broker/retained.h"
#include "sources/mqtt/broker/sessions.h"

namespace forebay::mqtt::broker {

inline constexpr relay::Counter kNotPassedOn = {
    "dropped_for_subscribers", "Messages that a subscriber was too slow for, or could not take.",
    "not sent", "subscriber's message"};
inline constexpr relay::Counter kNotRetained = {
    "not_retained", "Messages that were not retained, since retained ones had no more room.",
    "no room", "retained message"};

class Router {
 public:
  // `on_mail` is told of each connection whose outbox has grown. The references must outlive it.
  Router(const relay::Port& port, const Options& options, PostOffice& office, Sessions& sessions,
         std::function<void(ConnectionId)> on_mail);

  // `publisher` is the number of a session, or 0 for the relay itself.
  void PassOn(const Publish& publish, std::uint64_t publisher);
  void SendRetained(Session& session, std::string_view filter, const SubscriptionOptions& options);
  // Keeps all outboxes together within their limit. If it returns a connection, disconnect that one
  // and call it again.
  std::optional<ConnectionId> Shed();

  Retained& retained() { return retained_; }

 private:
  void Deliver(Session& session, Delivery delivery);

  const relay::Port port_;
  const Options& options_;
  PostOffice& office_;
  Sessions& sessions_;
  const std::function<void(ConnectionId)> on_mail_;
  Retained retained_;
};

}  // namespace forebay::mqtt::broker
