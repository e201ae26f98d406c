// Tracks the messages that have been received and not yet deleted. It keeps each one invisible in
// the queue until it may be deleted, or has to be made visible again. A state machine for one
// thread.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "relay/context.h"
#include "relay/intake/options.h"
#include "relay/intake/queue_link.h"

namespace forebay::relay {

// Which message an event of the lane is. The digest tells if someone has rewritten it since.
struct MessageMark {
  storage::Sequence sequence = 0;
  std::size_t digest = 0;
};

class QueueHolds {
 public:
  QueueHolds(const Context& context, const std::string& source, QueueOptions options,
             QueueLink& link);

  // Notes a message that is in the lane, though we have no receipt for it.
  void Remember(const std::string& id, MessageMark mark);
  // Where the lane has this message already, if it does.
  std::optional<MessageMark> Find(const std::string& id) const;
  // Takes a receipt that was asked for at `asked_at`, in place of any older one.
  void Hold(const QueueMessage& message, MessageMark mark, Instant asked_at);

  // Messages up to here may be deleted.
  void DeleteThrough(storage::Sequence through);
  // So may the messages in these ranges, which are in order.
  void DeleteAhead(std::vector<storage::Range> ranges);
  // The log has lost these events. Their messages must not be deleted, and count as new when they
  // are received again.
  void MarkLost(storage::Sequence first, storage::Sequence last);
  // Messages from here on are given back, unless they may be deleted.
  void GiveBackFrom(storage::Sequence first);

  // Call it again by the instant returned, and after any other call or callback.
  Instant Step();
  std::int64_t size() const { return std::ssize(held_); }

 private:
  struct Held {
    MessageMark mark;
    std::string receipt;
    Instant due;  // of its next call
    bool calling = false;
    bool lost = false;
    int failures = 0;
  };
  enum class Call { kRenew, kGiveBack, kDelete };

  Call NextCall(const Held& held) const;
  void Schedule(const std::string& id, Instant due);
  void ScheduleNow(storage::Sequence first, storage::Sequence last);
  void Begin(const std::string& id);
  void OnEnded(const std::string& id, Call call, const std::string& receipt_used,
               const Result<std::string>& outcome, Instant began);
  void Forget(const std::string& id);

  const Context context_;
  const Part part_;
  const QueueOptions options_;
  QueueLink& link_;

  std::unordered_map<std::string, Held> held_;
  std::map<storage::Sequence, std::string> id_by_sequence_;  // of those held
  std::set<std::pair<Instant, std::string>> due_;            // those held and not calling
  std::unordered_map<std::string, MessageMark> remembered_;
  std::deque<std::string> remembered_order_;
  storage::Sequence delete_through_ = storage::kBeforeFirst;
  std::vector<storage::Range> delete_ahead_;
  storage::Sequence give_back_from_ = storage::kLastPossible;
  int calls_ = 0;
  Call failing_call_ = Call::kDelete;
};

}  // namespace forebay::relay
