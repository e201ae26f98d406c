// A hub and a queue that misbehave as the real ones do.
#pragma once

#include <array>
#include <memory>

#include "relay/intake/hub_intake.h"
#include "relay/intake/queue_link.h"
#include "tests/simulation/world.h"

namespace forebay::simulation {

struct Hub {
  struct Partition {
    std::map<storage::Sequence, std::string> events;  // all that it ever had
    storage::Sequence begin = 0;
    storage::Sequence last = -1;
    storage::Sequence begin_lags_by = 0;  // in its description
    bool undescribable = false;
  };
  using Partitions = std::array<Partition, 8>;

  Partition& partition(const std::string& id) {
    return generations[created_at_ms].at(std::stoi(id));
  }
  std::vector<std::string> ids() const {
    std::vector<std::string> all(partitions);
    for (int i = 0; i < partitions; ++i) all[i] = std::to_string(i);
    return all;
  }

  struct Link {
    storage::Sequence after;
    std::optional<std::int64_t> epoch;
    std::int64_t created_at_ms = 0;  // of the hub that it is attached to
    std::int64_t credit = 0;
    bool mute = false;
    bool stolen = false;
    std::int64_t events_sent = 0;
  };

  // The higher epoch has the partition, or of two equal ones the later.
  void Admit(const std::string& id, const std::shared_ptr<Link>& link) {
    link->created_at_ms = created_at_ms;
    const std::shared_ptr<Link> holder = holders[id].lock();
    link->stolen = holder && holder->epoch > link->epoch;
    if (link->stolen || !link->epoch) return;
    if (holder) holder->stolen = true;
    holders[id] = link;
  }

  int partitions = 2;
  bool closes_at_attach = false;
  std::int64_t events_on_a_link = storage::kLastPossible;  // then it goes silent
  Duration longest_wait_for_a_description{};
  std::map<std::string, std::weak_ptr<Link>> holders;
  std::int64_t created_at_ms = 1;
  std::map<std::int64_t, Partitions> generations;
};

class HubConnection final : public relay::HubLink {
 public:
  HubConnection(World& world, Hub& hub, relay::HubIntake& intake)
      : world_(world), hub_(hub), intake_(intake) {}

  void Describe(const std::vector<std::string>& partitions) override {
    world_.Send(alive_, up_, [this, partitions, asked_at = world_.Now()] {
      const std::vector<std::string> ids = hub_.ids();
      relay::HubFacts facts{hub_.created_at_ms, {ids.begin(), ids.end()}};
      for (const std::string& id : partitions) {
        const Hub::Partition& from = hub_.partition(id);
        const bool empty = from.begin > from.last;
        if (from.undescribable || world_.Fault(50))
          facts.failures[id] = Fail(Code::kUnavailable, "it cannot be described");
        else
          facts.partitions.push_back(
              {id,
               empty ? from.last : std::max<storage::Sequence>(0, from.begin - from.begin_lags_by),
               from.last, empty});
      }
      world_.Send(
          alive_, down_,
          [this, facts, asked_at] {
            Duration& longest = hub_.longest_wait_for_a_description;
            longest = std::max(longest, world_.Now() - asked_at);
            intake_.OnDescribed(facts);
          },
          kReplyBytes * (1 + partitions.size()));
    });
  }

  void Attach(const std::string& partition, storage::Sequence after,
              std::optional<std::int64_t> epoch) override {
    Require(!links_.contains(partition), "one link to a partition");
    const auto link = links_[partition] =
        std::make_shared<Link>(Link{after - (world_.Fault(5) ? 3 : 0), epoch});
    world_.Send(link, up_, [this, partition] {
      const std::shared_ptr<Link> admitted = links_.at(partition);
      closed_ = hub_.closes_at_attach;
      if (closed_) return;
      hub_.Admit(partition, admitted);
      if (!admitted->stolen)
        world_.Send(admitted, down_, [this, partition] { intake_.reader(partition).OnAttached(); });
    });
  }
  void Detach(const std::string& partition) override { links_.erase(partition); }
  void Grant(const std::string& partition, std::int64_t events) override {
    const auto link = links_.at(partition);
    world_.Send(link, up_, [events, link = link.get()] { link->credit += events; });
  }

  bool closed() const { return closed_; }

  void Step() {
    for (const auto& [id, link] : links_) {
      if (link->created_at_ms == 0 || link->mute) continue;
      if (link->stolen || link->created_at_ms != hub_.created_at_ms || world_.Fault(150)) {
        link->mute = true;
        if (!link->stolen && link->created_at_ms == hub_.created_at_ms && world_.OneIn(3)) continue;
        world_.Send(
            link, down_,
            [this, id = id, code = link->stolen ? Code::kAlreadyExists : Code::kUnavailable] {
              Detach(id);
              intake_.reader(id).OnDetached(Fail(code, "detached"));
            });
        continue;
      }
      const Hub::Partition& from = hub_.partition(id);
      for (auto event = from.events.upper_bound(std::max(link->after, from.begin - 1));
           event != from.events.end() && link->credit > 0 &&
           link->events_sent < hub_.events_on_a_link;
           ++event, --link->credit, ++link->events_sent) {
        link->after = event->first;
        world_.Send(
            link, down_,
            [this, id = id, event = *event] {
              intake_.reader(id).OnEvent(event.first, world_.EventOf(event.second));
            },
            world_.padding == 0 ? 0 : world_.EventOf(event->second).size());
      }
    }
  }

 private:
  using Link = Hub::Link;
  static constexpr std::size_t kReplyBytes = 350;

  World& world_;
  Hub& hub_;
  relay::HubIntake& intake_;
  const std::shared_ptr<int> alive_ = std::make_shared<int>();
  Instant up_;
  Instant down_;
  std::map<std::string, std::shared_ptr<Link>> links_;
  bool closed_ = false;
};

// Any call may fail before it takes effect, or after.
class Queue final : public relay::QueueLink {
 public:
  explicit Queue(World& world) : world_(world) {}

  void Put(const std::string& body) {
    messages_[body] = {};
    order_.push_back(body);
  }
  bool Has(const std::string& body) const { return messages_.contains(body); }
  // Forgets the calls under way.
  void Reconnect() { alive_ = std::make_shared<int>(); }

  void Receive(std::int64_t most, Duration hide_for,
               std::function<void(Result<std::vector<relay::QueueMessage>>)> done) override {
    Call(done, [=, this]() -> Result<std::vector<relay::QueueMessage>> {
      std::vector<relay::QueueMessage> lent;
      std::erase_if(order_, [this](const std::string& body) { return !Has(body); });
      for (const std::string& body : order_) {
        Loan& loan = messages_[body];
        if (loan.until > world_.Now() || std::ssize(lent) == most) continue;
        loan = {std::to_string(++receipts_), world_.Now() + hide_for};
        lent.push_back({body, loan.receipt, world_.EventOf(body), relay::DigestOfText(body)});
      }
      return lent;
    });
  }

  Result<relay::QueueMessage> Identify(std::string_view event) override {
    return relay::QueueMessage{.id = BodyOf(event), .digest = relay::DigestOfText(BodyOf(event))};
  }

  void Delete(const std::string& id, const std::string& receipt,
              std::function<void(Status)> done) override {
    Require(world_.synced.contains(id), "a message is deleted only after the sync", id);
    Require(!deletes_on_ack || world_.delivered.contains(id) || world_.dead_letters.contains(id),
            "only an ack or a dead letter deletes", id);
    Call(done, [=, this] {
      RETURN_IF_ERROR(Check(id, receipt));
      messages_.erase(id);
      return Ok();
    });
  }

  void Hide(const std::string& id, const std::string& receipt, Duration hide_for,
            std::function<void(Result<std::string>)> done) override {
    Call(done, [=, this]() -> Result<std::string> {
      RETURN_IF_ERROR(Check(id, receipt));
      return (messages_[id] = {std::to_string(++receipts_), world_.Now() + hide_for}).receipt;
    });
  }

  bool deletes_on_ack = false;

 private:
  struct Loan {
    std::string receipt;
    Instant until;
  };

  Status Check(const std::string& id, const std::string& receipt) {
    return Has(id) && messages_[id].receipt == receipt ? Ok() : Fail(Code::kNotFound, "stale");
  }

  template <typename Outcome, typename Effect>
  void Call(const std::function<void(Outcome)>& done, const Effect& effect) {
    Instant unordered;
    world_.Send(alive_, unordered, [this, done, effect] {
      const Status failure = Fail(Code::kUnavailable, "no answer");
      Outcome outcome = world_.Fault(20) ? Outcome(failure) : effect();
      if (world_.Fault(20)) outcome = failure;
      Instant back;
      world_.Send(alive_, back, [done, outcome] { done(outcome); });
    });
  }

  World& world_;
  std::map<std::string, Loan> messages_;  // by body, which is the id too
  std::vector<std::string> order_;        // oldest first
  std::int64_t receipts_ = 0;
  std::shared_ptr<int> alive_;
};

}  // namespace forebay::simulation
