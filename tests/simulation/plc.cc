#include "tests/simulation/plc.h"

namespace forebay::simulation {
namespace {

using opcua::ItemTerms;
using opcua::Notification;
using opcua::Sample;
using opcua::SubscriptionTerms;

constexpr Duration kSessionTimeout = 10min;

Status LinkIsDown() { return Fail(Code::kUnavailable, "the link is down"); }

}  // namespace

Plc::Plc(World& world) : world_(world), started_us_(world.clock.WallMicros()), last_(kNodes) {
  for (std::uint32_t node = 0; node < kNodes; ++node) Change(node);
}

Sample Plc::SampleOf(std::int32_t value) const {
  const std::int64_t at_us = made.at(value).at_us;
  return {"\6" + std::string(reinterpret_cast<const char*>(&value), sizeof(value)), 0, at_us,
          at_us};
}

bool Plc::Exists(const opcua::NodeId& node) const {
  return node.space == space_ && node.number < kNodes && !missing_nodes.contains(node.number);
}

void Plc::Enqueue(Monitored& item, std::int32_t value) const {
  item.queue.push_back(SampleOf(value));
  while (item.queue.size() > item.terms.queue_size) {
    item.queue.pop_front();
    if (habits.flags_overflow && item.terms.queue_size > 1)
      item.queue.front().status = opcua::kOverflowFlags;
  }
}

void Plc::Change(std::uint32_t node) {
  world_.clock.now += 1us;
  last_[node] = static_cast<std::int32_t>(made.size());
  made.push_back({node, world_.clock.WallMicros()});
  for (auto& [id, subscription] : subscriptions_) {
    for (auto& [item_id, item] : subscription.items) {
      if (item.terms.node.number == node) Enqueue(item, last_[node]);
    }
  }
  world_.clock.now += 1us;
}

Notification Plc::NextMessage(Subscription& subscription) {
  Notification message{subscription.terms.id, subscription.next_number, world_.clock.WallMicros()};
  subscription.more = false;
  for (auto& [id, item] : subscription.items) {
    for (; !item.queue.empty() && message.changes.size() < habits.changes_in_a_message;
         item.queue.pop_front())
      message.changes.push_back({item.terms.handle, item.queue.front()});
    subscription.more |= !item.queue.empty();
  }
  if (!message.changes.empty()) {
    message.news = Notification::News::kChanges;
    subscription.sent[message.number] = message;
    subscription.next_number = std::max(message.number + 1, 1U);
    if (subscription.sent.size() > habits.messages_kept)
      subscription.sent.erase(subscription.sent.begin());
  }
  message.more = subscription.more;
  for (const auto& [number, kept] : subscription.sent) message.unacknowledged.push_back(number);
  return message;
}

void Plc::Step() {
  const Instant now = world_.Now();
  std::erase_if(sessions_,
                [&](const auto& it) { return now > it.second.heard_at + kSessionTimeout; });
  std::erase_if(subscriptions_, [&](const auto& it) {
    const SubscriptionTerms& terms = it.second.terms;
    return it.second.session != 0 &&
           now > it.second.served_at + terms.publishing_interval * terms.lifetime_count;
  });
  for (auto& [id, subscription] : subscriptions_) {
    const auto session = sessions_.find(subscription.session);
    while (session != sessions_.end() && session->second.requests > 0 && !subscription.hung) {
      const bool has_changes = std::ranges::any_of(
          subscription.items, [](const auto& it) { return !it.second.queue.empty(); });
      const Duration pause = subscription.terms.publishing_interval *
                             (has_changes ? 1 : subscription.terms.keep_alive_count);
      if (!subscription.more && now < subscription.published_at + pause) break;
      --session->second.requests;
      subscription.published_at = subscription.served_at = now;
      world_.clock.now += 1us;
      Notification message = NextMessage(subscription);
      if (IsUndecodable(message)) CutLink();
      if (session->first == session_ && !silent_) answers_.emplace_back(std::move(message));
    }
  }
}

void Plc::CutLink(bool silent) {
  answers_.clear();
  silent_ = silent;
  if (!silent) session_ = 0;
}

void Plc::Restart() {
  CutLink();
  sessions_.clear();
  subscriptions_.clear();
  started_us_ = world_.clock.WallMicros();
  space_ = 3 - space_;
  subscriptions_[last_subscription_ = 1] = {.terms = {1, 1s, 1, 1}};
}

void Plc::SetMissing(std::uint32_t node, bool missing) {
  if (!missing) {
    missing_nodes.erase(node);
    return Change(node);
  }
  missing_nodes.insert(node);
  for (auto& [id, subscription] : subscriptions_) {
    for (auto& [item_id, item] : subscription.items) {
      if (item.terms.node.number == node)
        item.queue.push_back({.status = opcua::kBadNodeIdUnknown});
    }
  }
}

bool Plc::IsUndecodable(const Notification& message) const {
  return undecodable && std::ranges::any_of(message.changes, [&](const Notification::Change& it) {
           return it.sample.variant == SampleOf(*undecodable).variant;
         });
}

void Plc::HangSubscriptions() {
  for (auto& [id, subscription] : subscriptions_) subscription.hung = true;
}

std::size_t Plc::items() const {
  std::size_t count = 0;
  for (const auto& [id, subscription] : subscriptions_)
    count += subscription.session == session_ ? subscription.items.size() : 0;
  return count;
}

template <typename Serve>
auto Plc::Call(const Serve& serve) -> decltype(serve()) {
  if (silent_ || !sessions_.contains(session_) || world_.Fault(150)) CutLink();
  if (session_ == 0) return LinkIsDown();
  sessions_[session_].heard_at = world_.Now();
  auto outcome = serve();
  if (!world_.Fault(40) && session_ != 0) return outcome;
  CutLink();
  return LinkIsDown();
}

template <typename Serve>
auto Plc::CallAbout(std::uint32_t id, const Serve& serve)
    -> decltype(serve(std::declval<Subscription&>())) {
  return Call([&]() -> decltype(serve(std::declval<Subscription&>())) {
    const auto found = subscriptions_.find(id);
    if (found == subscriptions_.end() || found->second.session != session_)
      return Fail(Code::kNotFound, "no such subscription");
    found->second.served_at = world_.Now();
    return serve(found->second);
  });
}

Result<std::string> Plc::Connect(const std::string& ticket) {
  CutLink();
  if (world_.Now() < down_until) return LinkIsDown();
  ++connections;
  const auto ticket_of = [this](int id) { return fmt::format("{} {}", id, sessions_[id].nonce); };
  for (const auto& [id, session] : sessions_) {
    if (ticket == ticket_of(id)) session_ = id;
  }
  if (session_ == 0) session_ = ++sessions_opened;
  sessions_[session_] = {sessions_[session_].nonce + 1, world_.Now()};
  // As node-opcua does, it sends each quiet item's value again.
  for (auto& [id, subscription] : subscriptions_) {
    for (auto& [item_id, item] : subscription.items) {
      if (item.queue.empty() && Exists(item.terms.node))
        Enqueue(item, last_[item.terms.node.number]);
    }
  }
  return ticket_of(session_);
}

Result<opcua::ServerFacts> Plc::ReadFacts() {
  return Call([&]() -> Result<opcua::ServerFacts> {
    opcua::Namespaces namespaces = {"", "urn:other", "urn:other"};
    namespaces[space_] = kNamespace;
    return opcua::ServerFacts{namespaces, started_us_, world_.clock.WallMicros()};
  });
}

Result<std::vector<Sample>> Plc::Read(const std::vector<opcua::NodeId>& nodes,
                                      opcua::Attribute attribute) {
  return Call([&]() -> Result<std::vector<Sample>> {
    std::vector<Sample> samples;
    for (const opcua::NodeId& node : nodes) {
      if (!Exists(node)) {
        samples.push_back({.status = opcua::kBadNodeIdUnknown});
      } else if (attribute == opcua::Attribute::kValue) {
        samples.push_back(SampleOf(last_[node.number]));
      } else {
        samples.push_back({habits.nodes_with_history.contains(node.number) ? "\3\5" : "\3\1"});
      }
    }
    return samples;
  });
}

Status Plc::Describe(const opcua::NodeId& /*encoding*/, opcua::Definitions& /*definitions*/) {
  return Invalid("it has no structures");
}

Result<opcua::HistoryPage> Plc::ReadHistory(const opcua::NodeId& node, opcua::Span span,
                                            const std::string& continuation) {
  return Call([&]() -> Result<opcua::HistoryPage> {
    Require(Exists(node) && habits.nodes_with_history.contains(node.number),
            "only history is asked for");
    opcua::HistoryPage page;
    for (auto value = ParseNumber<std::int32_t>(continuation).value_or(0); value < std::ssize(made);
         ++value) {
      const Made& one = made[value];
      if (one.node != node.number || one.at_us < span.from_us || one.at_us > span.to_us) continue;
      if (page.samples.size() == 7) {
        page.continuation = std::to_string(value);
        break;
      }
      page.samples.push_back(SampleOf(value));
    }
    return page;
  });
}

Result<SubscriptionTerms> Plc::CreateSubscription(const SubscriptionTerms& terms) {
  return Call([&]() -> Result<SubscriptionTerms> {
    if (refuses_subscriptions) return Fail(Code::kResourceExhausted, "too many subscriptions");
    Subscription& subscription =
        subscriptions_[++last_subscription_] = {session_, terms, world_.Now()};
    subscription.terms.id = last_subscription_;
    return subscription.terms;
  });
}

Status Plc::MakeDurable(std::uint32_t subscription, Duration /*span*/) {
  return CallAbout(subscription,
                   [](Subscription& /*found*/) { return Invalid("it lacks the method"); });
}

Result<SubscriptionTerms> Plc::ModifySubscription(const SubscriptionTerms& terms) {
  return CallAbout(terms.id, [&](Subscription& found) -> Result<SubscriptionTerms> {
    return found.terms = terms;
  });
}

Status Plc::TransferSubscription(std::uint32_t subscription) {
  return Call([&] {
    const auto found = subscriptions_.find(subscription);
    if (!habits.transfers || found == subscriptions_.end()) return Invalid("it is not transferred");
    Require(found->second.session != 0, "a stranger's subscription is left alone");
    found->second.session = session_;
    return Ok();
  });
}

Status Plc::DeleteSubscription(std::uint32_t subscription) {
  return CallAbout(subscription, [&](Subscription& /*found*/) {
    subscriptions_.erase(subscription);
    return Ok();
  });
}

Status Plc::CreateItems(std::uint32_t subscription, std::span<ItemTerms> items) {
  return CallAbout(subscription, [&](Subscription& found) {
    for (ItemTerms& item : items) {
      item.status = Exists(item.node) ? 0 : opcua::kBadNodeIdUnknown;
      if (item.status != 0) continue;
      item.id = ++last_item_;
      item.queue_size = std::min(item.queue_size, habits.longest_queue);
      Enqueue(found.items[item.id] = {item}, last_[item.node.number]);
    }
    return Ok();
  });
}

Status Plc::ModifyItems(std::uint32_t subscription, std::span<ItemTerms> items) {
  return CallAbout(subscription, [&](Subscription& found) {
    for (ItemTerms& item : items) {
      item.queue_size = std::min(item.queue_size, habits.longest_queue);
      found.items.at(item.id).terms = item;
    }
    return Ok();
  });
}

Status Plc::DeleteItems(std::uint32_t subscription, std::span<const ItemTerms> items) {
  return CallAbout(subscription, [&](Subscription& found) {
    for (const ItemTerms& item : items) found.items.erase(item.id);
    return Ok();
  });
}

Result<std::vector<ItemTerms>> Plc::ListItems(std::uint32_t subscription) {
  return CallAbout(subscription, [&](Subscription& found) -> Result<std::vector<ItemTerms>> {
    if (!habits.lists_items) return Invalid("it lacks the method");
    std::vector<ItemTerms> items;
    items.reserve(found.items.size());
    for (const auto& [id, item] : found.items)
      items.push_back({.handle = item.terms.handle, .id = id});
    return items;
  });
}

Status Plc::Publish(std::uint32_t subscription, const std::vector<std::uint32_t>& acks) {
  if (falls_silent_at_publish) CutLink(/*silent=*/true);
  if (silent_) return Ok();
  return Call([&] {
    const auto found = subscriptions_.find(subscription);
    for (const std::uint32_t number : acks) {
      if (found == subscriptions_.end() || !found->second.sent.contains(number)) continue;
      on_ack(found->second.sent.extract(number).mapped());
    }
    std::size_t& requests = sessions_[session_].requests;
    if (std::ranges::none_of(subscriptions_,
                             [&](const auto& it) { return it.second.session == session_; })) {
      answers_.emplace_back(Fail(Code::kNotFound, "no subscription"));
    } else if (requests == habits.requests_at_once) {
      answers_.emplace_back(Fail(Code::kResourceExhausted, "too many requests"));
    } else {
      ++requests;
    }
    return Ok();
  });
}

std::vector<Result<Notification>> Plc::TakeAnswers() {
  if (session_ == 0) return {LinkIsDown()};
  // One may be overtaken, and come later.
  if (answers_.size() > 1 && world_.Fault(3)) {
    std::vector<Result<Notification>> later = {std::move(answers_.back())};
    answers_.pop_back();
    return later;
  }
  return std::exchange(answers_, {});
}

Result<Notification> Plc::Republish(std::uint32_t subscription, std::uint32_t number) {
  return CallAbout(subscription, [&](Subscription& found) -> Result<Notification> {
    if (found.sent.contains(number) && IsUndecodable(found.sent.at(number))) CutLink();
    if (!found.sent.contains(number))
      return habits.forgets_what_it_republishes ? Result<Notification>(Notification())
                                                : Invalid("it is gone");
    return habits.forgets_what_it_republishes ? found.sent.extract(number).mapped()
                                              : found.sent.at(number);
  });
}

}  // namespace forebay::simulation
