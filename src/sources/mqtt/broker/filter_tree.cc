#include "sources/mqtt/broker/filter_tree.h"

#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt::broker {

void FilterTree::Set(std::string_view filter, std::uint64_t subscriber,
                     const SubscriptionOptions& options) {
  Node* node = &root_;
  for (Levels rest = filter; rest;) {
    std::unique_ptr<Node>& child = node->children[std::string(TakeLevel(rest))];
    if (!child) child = std::make_unique<Node>();
    node = child.get();
  }
  node->subscribers[subscriber] = options;
}

void FilterTree::Remove(std::string_view filter, std::uint64_t subscriber) {
  Remove(root_, filter, subscriber);
}

void FilterTree::Remove(Node& node, Levels filter, std::uint64_t subscriber) {
  if (!filter) return void(node.subscribers.erase(subscriber));
  const auto child = node.children.find(TakeLevel(filter));
  if (child == node.children.end()) return;
  Remove(*child->second, filter, subscriber);
  if (child->second->children.empty() && child->second->subscribers.empty())
    node.children.erase(child);
}

// A wildcard in the first level does not match a topic that begins with $.
void FilterTree::ForEachMatch(std::string_view topic, const Visit& visit) const {
  Match(root_, topic, !topic.starts_with('$'), visit);
}

void FilterTree::Match(const Node& node, Levels topic, bool with_wildcards, const Visit& visit) {
  const auto follow = [&](std::string_view level, Levels rest) {
    const auto child = node.children.find(level);
    if (child != node.children.end()) Match(*child->second, rest, true, visit);
  };
  if (with_wildcards) follow("#", std::nullopt);
  if (!topic) {
    for (const auto& [subscriber, options] : node.subscribers) visit(subscriber, options);
    return;
  }
  const std::string_view level = TakeLevel(topic);
  follow(level, topic);
  if (with_wildcards) follow("+", topic);
}

}  // namespace forebay::mqtt::broker
