// Stores a source's messages and losses in its lane, and waits for the sync. For one thread.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "relay/intake/push_intake.h"
#include "relay/space/space_manager.h"
#include "sources/mqtt/copies.h"
#include "sources/mqtt/nodes.h"

namespace forebay::mqtt {

// What a source says while the log has no `room` for it.
Status Paused(relay::Room room);

class MessageStore {
 public:
  // Waits until the given instant, or until the log has changed. False if the relay is stopping.
  using Wait = std::function<bool(Instant)>;

  MessageStore(const relay::Context& context, const storage::Origin& origin, Nodes::Options nodes,
               Wait wait);
  // Call it first.
  Status Load();

  // Each of these fails only when the relay stops. Nothing more may then be stored or acknowledged.

  // Takes a message, unless it is a copy of one that is stored. One that is not `wanted` only
  // counts as received.
  Status Add(MqttMessage message, bool wanted);
  // Once this succeeds, all that was added at QoS 1 or 2 is on disk.
  Status Sync();
  // Records a loss of unknown size, with `memos`.
  Status RecordLoss(const std::string& reason, const std::vector<storage::Mutation>& memos = {});
  void Close() { intake_.Close(); }

  // True once after each wait for room, which it has reported as the source's trouble.
  bool TakeWasPaused() { return std::exchange(paused_, false); }
  bool has_failed() const { return has_failed_; }
  Copies& copies() { return copies_; }
  Nodes& nodes() { return nodes_; }

 private:
  using Offer = std::function<void(relay::PushIntake::Done)>;

  Status StoreEvents(const std::vector<storage::Mutation>& memos);
  Status Store(const Offer& offer);
  void Report(const Nodes::News& news);

  const relay::Context context_;
  const std::string source_;
  const std::string run_id_;
  const Wait wait_;
  relay::PushIntake intake_;
  Copies copies_;
  Nodes nodes_;
  std::vector<std::string> events_;  // that are yet to be offered
  std::size_t bytes_ = 0;            // of those
  std::optional<Status> outcome_;    // of the last offer
  bool paused_ = false;
  bool has_failed_ = false;
  bool told_of_births_ = false;
};

}  // namespace forebay::mqtt
