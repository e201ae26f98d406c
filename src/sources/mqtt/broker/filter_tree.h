// Finds the subscriptions whose filters match a topic, in a time that does not grow with the
// others.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "sources/mqtt/broker/requests.h"

namespace forebay::mqtt::broker {

class FilterTree {
 public:
  // `subscriber` is the number of a session.
  using Visit = std::function<void(std::uint64_t subscriber, const SubscriptionOptions& options)>;

  // `filter` must be valid, and have at most kMostFilterLevels.
  void Set(std::string_view filter, std::uint64_t subscriber, const SubscriptionOptions& options);
  void Remove(std::string_view filter, std::uint64_t subscriber);
  // Once for each filter of each subscriber that matches.
  void ForEachMatch(std::string_view topic, const Visit& visit) const;

 private:
  using Levels = std::optional<std::string_view>;
  struct Node {
    std::map<std::string, std::unique_ptr<Node>, std::less<>> children;
    std::map<std::uint64_t, SubscriptionOptions> subscribers;
  };

  static void Remove(Node& node, Levels filter, std::uint64_t subscriber);
  static void Match(const Node& node, Levels topic, bool with_wildcards, const Visit& visit);

  Node root_;
};

}  // namespace forebay::mqtt::broker
