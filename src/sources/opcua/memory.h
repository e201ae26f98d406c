// What a source must know after a restart in order to take its subscription back. Its changes are
// stored in the same commit as the values that caused them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "relay/ledger/source_state.h"
#include "sources/opcua/server.h"

namespace forebay::opcua {

// One tag, and the monitored item that reports it.
struct Item {
  enum class State : std::uint8_t {
    kAbsent,
    kInDoubt,  // its handle is on disk, and the server may have been asked for it
    kPresent,
  };

  std::string tag;  // empty for a free slot
  std::string node_text;
  State state = State::kAbsent;
  std::uint32_t handle = 0;
  std::uint32_t id = 0;
  Duration asked_sampling{};
  std::uint32_t asked_queue = 0;
  Duration sampling{};  // these two are what the server granted
  std::uint32_t queue = 0;
  StatusCode fault = 0;  // why it gives no values
  bool has_history = false;
  // Of its last stored value and that value's time. Some servers send that value again whenever a
  // client returns.
  std::uint64_t digest = 0;

  // These three change with every value, and are stored only if it has history.
  std::int64_t last_us = 0;  // the time of its last stored value; 0 if that is not known
  bool interrupted = false;  // values may be missing after that one
  std::vector<Span> gaps;    // to fill from history, without their ends
};

// Values that may be missing, and that no loss record tells of yet.
struct Unrecorded {
  // These numbers are stored, as bits.
  enum Cause : std::uint8_t {
    kOverflow = 1,
    kFullQueue = 2,
    kMessagesGone = 4,
    kServerRestarted = 8,
    kSubscriptionGone = 16,
    kSubscriptionDead = 32,
  };

  std::uint64_t causes = 0;  // 0 if nothing is missing
  Span span;
  bool open = false;  // the span has no end until the tags are monitored again
  std::string tag;    // one that it concerns; empty if it concerns all
  bool more_tags = false;
};

struct Position {
  std::uint32_t next_number = 1;
  std::int64_t published_us = 0;  // of the last message that was taken in
  // Of the last message that is known to have emptied the queues. No older value can be missing.
  std::int64_t drained_us = 0;
  bool must_reread = false;  // a lost message may have had some tag's present value
  Unrecorded unrecorded;
};

struct Subscription {
  std::string endpoint;
  SubscriptionTerms terms;  // its id is 0 while there is none
  bool durable = false;
  std::int64_t server_started_us = 0;
  // Our handles lie in this range, which begins at random. Any other is a stranger's.
  std::uint32_t first_handle = 0;
  std::uint32_t next_handle = 0;
};

class Memory {
 public:
  explicit Memory(const relay::SourceState& state);
  Status Load();

  const std::string& ticket() const { return ticket_; }
  const Subscription& subscription() const { return subscription_; }
  const Position& position() const { return position_; }
  const std::vector<Item>& items() const { return items_; }

  // What these return may be changed, up to the next TakeChanges.
  std::string& ChangeTicket();
  Subscription& ChangeSubscription();
  Position& ChangePosition();
  // `slot` may be items().size(), which adds one.
  Item& ChangeItem(std::size_t slot);
  // Only for last_us, interrupted and gaps.
  Item& ChangeMarks(std::size_t slot);

  // Returns false if it was that already.
  bool SetDigest(std::size_t slot, std::uint64_t digest);
  // A keep-alive is not worth a write, so its time is stored only with the next change.
  void NoteKeepAlive(std::int64_t published_us) {
    position_.published_us = position_.drained_us = published_us;
  }

  relay::StateChanges TakeChanges();

 private:
  std::string Encode(std::uint64_t name) const;
  bool Decode(const storage::Memo& memo);

  const relay::StateTopic topic_;
  std::string ticket_;
  Subscription subscription_;
  Position position_;
  std::vector<Item> items_;
  std::set<std::uint64_t> changed_;  // the names of memos
};

}  // namespace forebay::opcua
