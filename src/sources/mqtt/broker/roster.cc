#include "sources/mqtt/broker/roster.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::mqtt::broker {
namespace {

constexpr std::size_t kMostRefusalsShown = 32;

relay::Client Shown(const relay::Client& client) {
  return {Printable(client.id.substr(0, 256)), Printable(client.user), client.address};
}

const char* LabelOf(Reason reason) {
  switch (reason) {
    case Reason::kBadLogin:
    case Reason::kBadClientId:
    case Reason::kBadAuthenticationMethod:
      return "a bad login";
    case Reason::kNotAuthorized:
      return "a forbidden topic";
    case Reason::kTooLarge:
    case Reason::kQuotaExceeded:
      return "a limit passed";
    default:
      return "a bad packet";
  }
}

}  // namespace

void Roster::OnJoined(std::uint64_t connection, const relay::Client& client, Version version) {
  connected_[connection] = {Shown(client), version == Version::k5 ? "MQTT 5" : "MQTT 3.1.1",
                            port_.clock().WallMicros()};
  changed_ = true;
}

void Roster::OnLeft(std::uint64_t connection) { changed_ |= connected_.erase(connection) > 0; }

void Roster::OnRefused(const relay::Client& client, Reason reason, const std::string& why) {
  port_.Count(kRefusedClients, 1, LabelOf(reason));
  Note(client, why);
}

void Roster::Note(const relay::Client& client, const std::string& why) {
  relay::Clients::Refused refusal{Shown(client), Printable(why), port_.clock().WallMicros(), 1};
  // A device that makes up a new id each time would fill the list.
  const auto same = std::ranges::find_if(refused_, [&](const relay::Clients::Refused& earlier) {
    return earlier.why == refusal.why && earlier.client.user == refusal.client.user &&
           earlier.client.address == client.address;
  });
  if (same != refused_.end()) {
    refusal.times += same->times;
    refused_.erase(same);
  }
  refused_.insert(refused_.begin(), std::move(refusal));
  if (refused_.size() > kMostRefusalsShown) refused_.pop_back();
  changed_ = true;
}

void Roster::Show(bool anew) {
  if (!std::exchange(changed_, false) && !anew) return;
  relay::Clients clients{.refused = refused_};
  for (const auto& [connection, client] : connected_) clients.connected.push_back(client);
  port_.ShowClients(std::move(clients));
}

}  // namespace forebay::mqtt::broker
