// The broker's way into the log. It gathers what a turn of the broker has brought, offers that
// together, and says when it is synced. For one thread.
#pragma once

#include <deque>

#include "sources/mqtt/broker/gaps.h"
#include "sources/mqtt/messages/message_store.h"

namespace forebay::mqtt::broker {

// What a reply must wait for. Each number is a turn of the broker, or 0 for nothing.
struct Mark {
  std::uint64_t events = 0;
  std::uint64_t state = 0;
};

class Recorder {
 public:
  enum class Room {
    kOpen,
    kBehind,  // it takes what has been read, but publishers should pause
    kNone,
  };

  // The two callbacks give changes of state that tell of no event, and are stored even while the
  // log is full. What `before_events` gives is on disk no later than the events that were stored
  // before it, and what `after_events` gives no sooner, unless those wait for room.
  Recorder(const relay::Port& port, EncodeMessage encode, MessageStore::TakeState before_events,
           MessageStore::TakeState after_events);
  // Call it first, and again with each new config.
  Status Load(const Logging& logging);

  // Begins a turn. Call it also when the log commits, and when there is new room.
  void Look();
  Room room() const { return room_; }
  // Why there is none.
  const Status& obstacle() const { return obstacle_; }
  bool IsSynced(Mark mark) const {
    return mark.events <= synced_.events && mark.state <= synced_.state;
  }
  // Nothing waits for a sync that can be expected soon.
  bool is_idle() const {
    return room_ == Room::kNone || (event_turns_.empty() && state_turns_.empty());
  }

  // Call it only while there is room. `state` is stored in the same commit. Returns Mark::events.
  std::uint64_t Store(MqttMessage message, std::optional<storage::Mutation> state);
  // The same for a will. If the relay ends while that waits for room, it is a loss.
  void StoreWill(MqttMessage message) { Store(std::move(message), gaps_.Insure()); }
  // A message that nobody will send again cannot be stored.
  void Drop(Gaps::Cause cause);
  // Has all changes of state so far synced. Returns Mark::state.
  std::uint64_t AwaitState();
  // What AwaitState last returned.
  std::uint64_t awaited_state() const { return awaited_state_; }
  // The Sparkplug rebirth request to publish now, if one is due.
  std::optional<MqttMessage> TakeRebirthRequest() {
    return store_->nodes().rebirths().TakeRequest();
  }
  // Ends the turn.
  void Flush();
  // Before the last Flush of a source.
  void OnStopping();

 private:
  struct EventTurn {
    std::uint64_t turn = 0;
    storage::Sequence last = 0;
    std::size_t bytes = 0;
    std::int64_t at_us = 0;
  };
  struct StateTurn {
    std::uint64_t turn = 0;  // 0 if nobody waits for it
    std::uint64_t commit = 0;
    std::size_t bytes = 0;
  };

  // The disk has yet to take so much state that further changes had better merge in memory.
  bool is_stuck() const;
  void StoreState(relay::StateChanges state, std::uint64_t awaited_turn);
  void Stage();
  void Assess();

  const relay::Port port_;
  const Clock& clock_;
  const EncodeMessage encode_;
  const MessageStore::TakeState before_events_;
  const MessageStore::TakeState after_events_;
  relay::PullIntake intake_;
  Gaps gaps_;
  Logging logging_;
  std::optional<MessageStore> store_;
  relay::StateChanges with_events_;

  std::uint64_t turn_ = 1;
  std::size_t bytes_of_turn_ = 0;
  std::uint64_t awaited_state_ = 0;
  std::uint64_t staged_state_ = 0;     // the last awaited turn whose state is staged
  std::deque<EventTurn> event_turns_;  // that are not yet synced, like the next
  std::deque<StateTurn> state_turns_;
  std::size_t unsynced_bytes_ = 0;
  std::size_t unwritten_state_bytes_ = 0;
  Mark synced_;

  Room room_ = Room::kOpen;
  Status obstacle_;
  Instant behind_since_ = kNever;
};

}  // namespace forebay::mqtt::broker
