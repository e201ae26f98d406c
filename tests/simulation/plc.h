// A simulated OPC UA server, with the habits of good and bad ones. Every value that it makes is a
// number of its own, so the value tells which node it is of, and when it was made.
#pragma once

#include <deque>

#include "sources/opcua/server.h"
#include "tests/simulation/world.h"

namespace forebay::simulation {

class Plc final : public opcua::Server {
 public:
  static constexpr std::uint32_t kNodes = 5;
  static constexpr const char* kNamespace = "urn:plc";

  struct Habits {
    bool transfers = true;
    bool flags_overflow = true;
    bool forgets_what_it_republishes = false;
    bool lists_items = true;
    std::uint32_t longest_queue = 10'000;
    std::size_t messages_kept = 100;
    std::size_t changes_in_a_message = 1000;
    std::size_t requests_at_once = 5;
    std::set<std::uint32_t> nodes_with_history;
  };
  struct Made {
    std::uint32_t node = 0;
    std::int64_t at_us = 0;
  };

  explicit Plc(World& world);

  void Change(std::uint32_t node);
  // Publishes, and lets sessions and subscriptions expire.
  void Step();
  // Answers that are on their way are lost. The server does not notice if it is `silent`.
  void CutLink(bool silent = false);
  // It forgets all but its history. A stranger then subscribes, and gets the first id.
  void Restart();
  void DropSubscriptions() { subscriptions_.clear(); }
  void HangSubscriptions();
  // Its items report that, and work again once it is back.
  void SetMissing(std::uint32_t node, bool missing);
  void SkipNumbersTo(std::uint32_t number) {
    subscriptions_.at(last_subscription_).next_number = number;
  }

  std::size_t items() const;
  std::int32_t last_value(std::uint32_t node) const { return last_.at(node); }

  Habits habits;
  Instant down_until;
  std::set<std::uint32_t> missing_nodes;
  std::vector<Made> made;  // by value
  // Sees the values of each message that is acknowledged.
  std::function<void(const opcua::Notification&)> on_ack = [](const auto& /*message*/) {};
  std::optional<std::int32_t> undecodable;  // a message with this value ends the connection
  bool refuses_subscriptions = false;
  bool falls_silent_at_publish = false;
  int connections = 0;
  int sessions_opened = 0;

  Result<std::string> Connect(const std::string& ticket) override;
  void Disconnect() override { CutLink(); }
  Result<opcua::ServerFacts> ReadFacts() override;
  Result<std::vector<opcua::Sample>> Read(const std::vector<opcua::NodeId>& nodes,
                                          opcua::Attribute attribute) override;
  Status Describe(const opcua::NodeId& encoding, opcua::Definitions& definitions) override;
  Result<opcua::HistoryPage> ReadHistory(const opcua::NodeId& node, opcua::Span span,
                                         const std::string& continuation) override;
  Result<opcua::SubscriptionTerms> CreateSubscription(
      const opcua::SubscriptionTerms& terms) override;
  Status MakeDurable(std::uint32_t subscription, Duration span) override;
  Result<opcua::SubscriptionTerms> ModifySubscription(
      const opcua::SubscriptionTerms& terms) override;
  Status TransferSubscription(std::uint32_t subscription) override;
  Status DeleteSubscription(std::uint32_t subscription) override;
  Status CreateItems(std::uint32_t subscription, std::span<opcua::ItemTerms> items) override;
  Status ModifyItems(std::uint32_t subscription, std::span<opcua::ItemTerms> items) override;
  Status DeleteItems(std::uint32_t subscription, std::span<const opcua::ItemTerms> items) override;
  Result<std::vector<opcua::ItemTerms>> ListItems(std::uint32_t subscription) override;
  Status Publish(std::uint32_t subscription, const std::vector<std::uint32_t>& acks) override;
  std::vector<Result<opcua::Notification>> TakeAnswers() override;
  Result<opcua::Notification> Republish(std::uint32_t subscription, std::uint32_t number) override;

 private:
  struct Session {
    int nonce = 0;
    Instant heard_at;
    std::size_t requests = 0;
  };
  struct Monitored {
    opcua::ItemTerms terms;
    std::deque<opcua::Sample> queue;
  };
  struct Subscription {
    int session = 0;  // 0 for a stranger's
    opcua::SubscriptionTerms terms;
    Instant served_at;
    Instant published_at;
    std::uint32_t next_number = 1;
    std::map<std::uint32_t, Monitored> items;
    std::map<std::uint32_t, opcua::Notification> sent;
    bool more = false;
    bool hung = false;
  };

  // Runs `serve`, unless the link fails before it. It may also fail after.
  template <typename Serve>
  auto Call(const Serve& serve) -> decltype(serve());
  // The same, for a request about one of the session's subscriptions.
  template <typename Serve>
  auto CallAbout(std::uint32_t id, const Serve& serve)
      -> decltype(serve(std::declval<Subscription&>()));
  opcua::Sample SampleOf(std::int32_t value) const;
  bool IsUndecodable(const opcua::Notification& message) const;
  bool Exists(const opcua::NodeId& node) const;
  void Enqueue(Monitored& item, std::int32_t value) const;
  opcua::Notification NextMessage(Subscription& subscription);

  World& world_;
  std::int64_t started_us_;
  std::uint16_t space_ = 1;  // its index changes with each restart
  std::vector<std::int32_t> last_;
  std::map<int, Session> sessions_;
  std::map<std::uint32_t, Subscription> subscriptions_;
  std::uint32_t last_subscription_ = 0;
  std::uint32_t last_item_ = 0;
  int session_ = 0;  // of the connection; 0 for none
  bool silent_ = false;
  std::vector<Result<opcua::Notification>> answers_;
};

}  // namespace forebay::simulation
