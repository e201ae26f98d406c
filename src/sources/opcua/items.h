// Makes the subscription's monitored items match the config's tags, a batch at a time, and leaves
// alone those that match already. A node that is missing is reported, and retried alone.
#pragma once

#include <unordered_map>

#include "base/backoff.h"
#include "relay/intake/port.h"
#include "sources/opcua/options.h"
#include "sources/opcua/store.h"

namespace forebay::opcua {

class Items {
 public:
  // `memory` must be loaded.
  Items(const relay::Port& port, const Options& options, Server& server, Memory& memory,
        Dictionary& dictionary, Store& store);

  void OnConnected();
  // The server has none of the items any more.
  void OnSubscriptionLost();
  // Call it with the status of each value.
  void OnStatus(std::size_t slot, StatusCode status);

  // Nothing for the handle of an item that was given up.
  std::optional<std::size_t> SlotOf(std::uint32_t handle) const;
  // Nothing if the tag has left the config, or the server lacks its namespace.
  std::optional<NodeId> NodeOf(std::size_t slot) const;
  // Every tag has been tried.
  bool complete() const { return !busy_; }

  // When Step has something to do.
  Instant due() const { return busy_ ? Instant() : retry_at_; }
  // Does one batch. All that was offered before must be synced.
  Status Step();

 private:
  using Slots = std::vector<std::size_t>;

  Slots Batch(const std::function<bool(std::size_t slot, const Item& item)>& wanted) const;
  ItemTerms TermsOf(std::size_t slot) const;
  std::uint32_t subscription() const { return memory_.subscription().terms.id; }

  Status ResolveDoubts(const Slots& slots);
  Status Remove(const Slots& slots);
  Status Modify(const Slots& slots);
  Status Announce(const Slots& slots);
  Status Create(const Slots& slots);
  Status Retry();

  void Forget(std::size_t slot);
  void Grant(std::size_t slot, const ItemTerms& granted);
  // A new fault gives a bad row.
  void SetFault(std::size_t slot, StatusCode status, std::vector<TagSample>& rows);
  void Report();

  const relay::Port port_;
  const Options& options_;
  Server& server_;
  Memory& memory_;
  Dictionary& dictionary_;
  Store& store_;

  std::vector<const Tag*> tags_;  // by slot; null for one that has left the config
  std::unordered_map<std::uint32_t, std::size_t> slots_;   // by handle
  Slots announced_;                                        // in doubt, but not yet asked for
  std::set<std::size_t> to_retry_;                         // with a fault that seems to be over
  std::map<std::size_t, std::int64_t> readable_since_us_;  // by slot, while it still has a fault
  bool busy_ = true;
  Instant retry_at_ = kNever;
  Backoff backoff_;
  bool warned_of_queues_ = false;
};

}  // namespace forebay::opcua
