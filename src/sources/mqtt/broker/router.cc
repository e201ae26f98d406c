#include "sources/mqtt/broker/router.h"

#include <algorithm>

#include "sources/mqtt/broker/limits.h"

namespace forebay::mqtt::broker {

Router::Router(const relay::Port& port, const Options& options, PostOffice& office,
               Sessions& sessions, std::function<void(ConnectionId)> on_mail)
    : port_(port),
      options_(options),
      office_(office),
      sessions_(sessions),
      on_mail_(std::move(on_mail)),
      retained_(port, office) {}

void Router::PassOn(const Publish& publish, std::uint64_t publisher) {
  const MqttMessage& message = publish.message;
  // A session gets one copy, however many of its filters match.
  std::map<std::uint64_t, Delivery> by_subscriber;
  sessions_.filters().ForEachMatch(
      message.topic, [&](std::uint64_t subscriber, const SubscriptionOptions& options) {
        if (options.no_local && subscriber == publisher) return;
        Delivery& delivery = by_subscriber[subscriber];
        delivery.qos = std::max<int>(delivery.qos, std::min<int>(options.qos, message.qos));
        delivery.retain |= options.retain_as_published && message.retained;
        if (options.id != 0) delivery.subscription_ids.push_back(options.id);
      });
  if (by_subscriber.empty() && !message.retained) return;
  const SharedPost post = office_.MakePost(publish, port_.clock().Now());
  if (message.retained && !retained_.Keep(post)) port_.Count(kNotRetained, 1);
  for (auto& [subscriber, delivery] : by_subscriber) {
    delivery.post = post;
    Deliver(sessions_.at(subscriber), std::move(delivery));
  }
}

void Router::SendRetained(Session& session, std::string_view filter,
                          const SubscriptionOptions& options) {
  for (SharedPost& post : retained_.Find(filter)) {
    Delivery delivery{.qos = std::min(options.qos, post->qos), .retain = true};
    delivery.post = std::move(post);
    if (options.id != 0) delivery.subscription_ids.push_back(options.id);
    Deliver(session, std::move(delivery));
  }
}

void Router::Deliver(Session& session, Delivery delivery) {
  const User* const user = options_.FindUser(session.user);
  if (user == nullptr || !user->MayReceive(delivery.post->topic) ||
      (session.connection == 0 && delivery.qos == 0))
    return;
  session.outbox.Add(std::move(delivery));
  if (session.connection != 0) on_mail_(session.connection);
}

std::optional<ConnectionId> Router::Shed() {
  while (office_.bytes > kMostQueuedBytesOfAll) {
    std::size_t most = 0;
    for (const auto& [number, session] : sessions_.all())
      most = std::max(most, session.outbox.bytes());
    if (most == 0) break;
    // Slow subscribers share their posts, so a post goes only once all of them have let it go.
    for (auto& [number, session] : sessions_.all()) {
      if (session.outbox.bytes() > most / 2 && !session.outbox.ShrinkTo(most / 2) &&
          session.outbox.bytes() == most)
        return session.connection;
    }
  }
  port_.Count(kNotPassedOn, std::exchange(office_.dropped, 0));
  return std::nullopt;
}

}  // namespace forebay::mqtt::broker
