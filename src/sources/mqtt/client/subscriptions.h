// What the broker should be keeping for this source, and what follows when it is not. A state
// machine for one thread, whose memory the caller stores.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"
#include "sources/mqtt/messages/message.h"
#include "sources/mqtt/messages/packets.h"

namespace forebay::mqtt {

// What a person must fix at the broker, if it has answered a subscription with `code`.
Status ExplainGrant(const std::string& filter, int code);

class Subscriptions {
 public:
  static constexpr std::string_view kStateTopic = "subscriptions";

  struct Wanted {
    std::vector<std::string> filters;
    std::string client_id;
    std::string broker;
    bool certificates = false;  // Sparkplug's
  };
  struct Request {
    Subscription subscription;
    bool subscribe = true;
  };

  // `memory` is what memory() gave in an earlier run, or empty.
  Subscriptions(Wanted wanted, const Clock& clock, const std::string& memory);

  // True if the memory is of this broker, and of no filter that is not wanted now.
  bool WantsAllItHad() const;

  // The session that has the messages. After a change of config, it is the old one until OnMoved.
  const std::string& client_id() const { return client_id_; }
  // The session that is to take its place; empty if there is none.
  const std::string& next_client_id() const { return next_client_id_; }
  bool is_moving() const { return !next_client_id_.empty(); }
  // True if another client had the old id too. Its session must then be left to that client.
  bool old_session_has_rival() const { return old_session_has_rival_; }
  // What that session must have before this one lets go.
  std::vector<Subscription> InForce() const;
  // The requests that follow end every subscription of the old session.
  void Leave() { leaving_ = true; }
  void OnMoved();

  // Returns a loss to record, if messages may have been missed. Store it with the memory.
  std::optional<std::string> OnConnected(bool session_present);
  // What to ask of the broker now. Call it after connecting and after answers, and store the memory
  // before sending these.
  std::vector<Request> TakeRequests();
  // The next requests ask again for the filters that were refused.
  void RetryRefused();
  // `code` is a QoS, or a refusal of 128 or more.
  void OnAnswer(const Request& request, int code);
  // Call it for each message. False if it is not to be stored: a retained one that is stored
  // already, or a certificate that no filter of the config asks for.
  bool Admit(const MqttMessage& message);
  // Call it after each read from the broker, once its messages are stored. `quiet` says that it
  // waited and none came. It returns a loss to record, as OnConnected does.
  std::optional<std::string> OnRead(bool quiet);
  // `evicted` says that the broker has named another client as the cause.
  void OnDisconnected(bool evicted);
  // The relay has disconnected by its own choice.
  void OnLeft();

  bool all_answered() const { return unanswered_ == 0; }
  // True once the retained messages of every filter are stored.
  bool is_settled() const { return all_answered() && settled_ == granted_; }
  // What a person must fix at the broker, if anything.
  Status Refusals() const;
  // True while connections keep being ended soon after they are made.
  bool being_evicted() const;
  bool sends_qos_0() const { return sends_qos_0_; }
  // True if a message can match two filters of the session.
  bool overlaps() const { return overlaps_; }
  // The subscription ids of the filters that are both wanted and granted.
  std::set<std::uint32_t> IdsInForce() const;
  // "between TIME and TIME", from the last read until now.
  std::string SinceLastRead() const;

  // Changes only now and then, so that it can be stored whenever it has.
  std::string memory() const;

 private:
  bool IsNeeded(const std::string& filter) const;
  Subscription SubscriptionTo(const std::string& filter) const;

  const Wanted wanted_;
  const Clock& clock_;
  const bool wanted_overlap_;

  // These are the memory.
  std::string client_id_;
  std::string next_client_id_;
  std::string broker_;
  std::set<std::string> asked_;    // the broker may have these
  std::set<std::string> granted_;  // it has said so
  std::set<std::string> settled_;  // and their retained messages are stored
  std::int64_t heard_at_us_ = 0;
  bool old_session_has_rival_ = false;
  bool sends_qos_0_ = false;

  bool may_send_qos_0_ = false;  // the memory did not say
  std::int64_t last_read_at_us_ = 0;
  Instant last_read_at_;
  Instant qos_0_at_;
  std::optional<Instant> connected_at_;
  Instant answered_at_;
  std::set<std::string> requested_;  // on this connection
  int unanswered_ = 0;
  std::map<std::string, int> refused_;  // with their codes
  bool overlaps_ = false;
  bool leaving_ = false;
  bool awaits_certificates_ = false;
  bool certificates_forbidden_ = false;
  int short_connections_ = 0;
};

}  // namespace forebay::mqtt
