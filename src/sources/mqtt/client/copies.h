// Tells a second copy of a stored message from a new message that looks the same. Where it cannot
// be sure, it says that the message is new. A state machine for one thread.
//
// A resent copy has the DUP flag, and the packet id and content of a message whose acknowledgement
// the broker may not have read. That is proof only while the broker counts its ids upwards. One
// that reuses an id at once could have sent a new, equal message under it, which we never received.
//
// A copy that overlapping filters bring has the content of a message just before it, and the
// subscription id of another filter.
//
// Only subscribing brings a message that is marked as retained. So an equal one is a copy, which a
// second filter has brought, or subscribing again after a crash.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/clock.h"
#include "relay/ledger/source_state.h"
#include "sources/mqtt/messages/message.h"

namespace forebay::mqtt {

class Copies {
 public:
  Copies(const relay::SourceState& state, const Clock& clock);
  // Call it first.
  Status Load();

  void OnConnected(bool session_present);
  // The subscription ids of the filters that are in force. Any other proves nothing: an equal
  // message may have come by the filter that has taken its place.
  void SetSubscriptionIds(std::set<std::uint32_t> in_force);
  // Call it once for each message, in order.
  bool IsCopy(const MqttMessage& message);
  // Call it too, for each retained message that is to be stored.
  bool IsRetainedCopy(const MqttMessage& message);
  // For when no filter will ask for its retained messages again.
  void ForgetRetained();
  // Store these with the messages that were no copies, or after them.
  std::vector<storage::Mutation> TakeMemos();
  // How many packet ids were passed over since the last call, by a broker that numbers messages one
  // by one. Mosquitto numbers those that its full queue then drops.
  std::int64_t TakeSkippedIds() { return std::exchange(skipped_ids_, 0); }

  // All messages so far have been acknowledged. True if a ping should follow, since its answer
  // shows that the broker has read the acknowledgements.
  bool OnAcknowledged();
  void OnPinged();
  void OnPingAnswered();

 private:
  struct Received {
    std::uint64_t digest = 0;
    std::uint64_t batch = 0;
  };
  // The messages of one memo.
  struct Batch {
    std::vector<std::uint16_t> packet_ids;
    bool acknowledged = false;  // or may have been
    bool pinged = false;        // after that
  };
  // A message, and the filters that have brought it so far.
  struct Overlap {
    std::uint64_t digest = 0;
    std::set<std::uint32_t> subscription_ids;
  };

  std::uint64_t DigestOf(const MqttMessage& message);
  bool IsResent(const MqttMessage& message, std::uint64_t digest);
  bool IsOverlap(const MqttMessage& message, std::uint64_t digest);
  void FollowIds(const MqttMessage& message);
  void Remember(std::uint16_t packet_id, Received received);
  void Forget(std::uint64_t batch);
  std::string EncodeState() const;
  void DecodeState(const std::string& stored);

  const relay::StateTopic memos_;
  const Clock& clock_;

  std::unordered_map<std::uint16_t, Received> received_;  // by packet id
  std::map<std::uint64_t, Batch> batches_;                // by the names of their memos
  std::size_t remembered_ = 0;                            // in all batches
  std::uint64_t open_batch_ = 1;
  std::string open_memo_;
  std::vector<storage::Mutation> changes_;
  Instant may_ping_at_;

  std::unordered_set<std::uint64_t> retained_;  // digests
  std::uint64_t retained_memos_ = 0;            // how many hold them
  std::string open_retained_memo_;

  // These are stored too.
  std::deque<Overlap> overlaps_;  // the last few
  int last_id_ = 0;               // 0 if this session has had none
  int steps_to_trust_ = 0;        // the ids must rise this many times before they are proof again
  int steps_of_one_ = 0;          // in a row; it stops once there are enough
  std::string stored_state_;

  std::set<std::uint32_t> ids_in_force_;
  std::int64_t skipped_ids_ = 0;
  std::string scratch_;
};

}  // namespace forebay::mqtt
