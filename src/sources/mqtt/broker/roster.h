// Tells the status who is connected, and who was refused and why.
#pragma once

#include "relay/intake/port.h"
#include "sources/mqtt/broker/requests.h"

namespace forebay::mqtt::broker {

inline constexpr relay::Counter kRefusedClients = {
    .name = "refused_clients",
    .help = "Connections and messages that the MQTT broker has refused.",
    .heading = "refused",
    .noun = "attempt",
    .label = "reason",
    .refusal_part = [](const std::string& /*reason*/) { return "clients of "; }};

class Roster {
 public:
  explicit Roster(relay::Port port) : port_(std::move(port)) {}

  void OnJoined(std::uint64_t connection, const relay::Client& client, Version version);
  void OnLeft(std::uint64_t connection);
  // It is also counted, and so keeps the source from being ok for a while.
  void OnRefused(const relay::Client& client, Reason reason, const std::string& why);
  // For a refusal that costs the log nothing.
  void Note(const relay::Client& client, const std::string& why);

  std::size_t connected() const { return connected_.size(); }
  // Gives the status what has changed, or with `anew` everything.
  void Show(bool anew = false);

 private:
  const relay::Port port_;
  std::map<std::uint64_t, relay::Clients::Connected> connected_;
  std::vector<relay::Clients::Refused> refused_;
  bool changed_ = true;
};

}  // namespace forebay::mqtt::broker
