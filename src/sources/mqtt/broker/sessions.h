// The sessions of a broker's clients. What must outlive a restart is also in memos: a lasting
// session's subscriptions and unreleased QoS 2 messages, and any session's will.
#pragma once

#include <map>
#include <set>

#include "relay/intake/port.h"
#include "sources/mqtt/broker/filter_tree.h"
#include "sources/mqtt/broker/outbox.h"
#include "sources/mqtt/broker/released.h"

namespace forebay::mqtt::broker {

using ConnectionId = std::uint64_t;  // never 0

// Only Sessions changes it, except where a field says otherwise.
struct Session {
  // A QoS 2 message that is stored, and whose PUBREL has not come.
  struct Unreleased {
    std::uint64_t digest = 0;
    std::uint64_t stored_in_turn = 0;  // as Mark::events; the broker sets it
    bool has_memo = false;
  };

  Session(std::uint64_t new_number, PostOffice& office) : number(new_number), outbox(office) {}
  bool is_lasting() const { return expiry_s > 0; }

  const std::uint64_t number;
  std::string user;
  std::string client_id;
  std::uint32_t expiry_s = 0;
  std::map<std::string, SubscriptionOptions> subscriptions;
  std::optional<Will> will;
  std::map<std::uint16_t, Unreleased> unreleased;  // by packet id
  std::size_t bytes = 0;                           // as it counts against the limit
  bool has_memo = false;
  bool has_memo_of_released = false;

  // These are for the broker and its router to change.
  Outbox outbox;
  Released released;  // but Sessions adds to it
  ConnectionId connection = 0;
  Instant left_at;
};

class Sessions {
 public:
  Sessions(const relay::Port& port, PostOffice& office);
  // Call it first. Every session then counts as having just been left.
  Status Load();

  // Each user has client ids of its own, so that one cannot end another's session. Null if none.
  Session* Find(const std::string& user, const std::string& client_id);
  Session& at(std::uint64_t number) { return by_number_.at(number); }
  std::map<std::uint64_t, Session>& all() { return by_number_; }
  const FilterTree& filters() const { return filters_; }

  // False if there are too many sessions, or would be no room if one of the user's grew by `bytes`.
  // No user may take more than half of the room.
  bool HasRoomFor(const std::string& user, std::size_t bytes) const;
  static std::size_t BytesOfWill(const std::optional<Will>& will);
  static std::size_t BytesOfFilter(std::string_view filter);
  // The session that is best ended to make that room. Null if none that has no client would help.
  Session* FindOneToEnd(const std::string& user, std::size_t bytes);

  Session& Begin(const std::string& user, const std::string& client_id);
  void End(Session& session);
  void SetExpiry(Session& session, std::uint32_t expiry_s);
  // Returns the will that it had.
  std::optional<Will> SetWill(Session& session, std::optional<Will> will);
  void Subscribe(Session& session, const std::string& filter, const SubscriptionOptions& options);
  // False if it had no such subscription.
  bool Unsubscribe(Session& session, const std::string& filter);

  bool has_room_for_unreleased() const;
  // Returns the memo to store with the message, if the session is lasting.
  std::optional<storage::Mutation> AwaitRelease(Session& session, std::uint16_t packet_id,
                                                std::uint64_t digest);
  // The same, for a message that is not logged. The memo is then among the changes.
  void AwaitReleaseOfUnlogged(Session& session, std::uint16_t packet_id, std::uint64_t digest);
  void Release(Session& session, std::uint16_t packet_id);

  // True if something has changed since the last TakeChanges that a client will rely on after a
  // restart.
  bool has_promises() const { return has_promises_; }
  relay::StateChanges TakeChanges();

 private:
  Session& Add(std::uint64_t number, const std::string& user, const std::string& client_id);
  void Resize(Session& session, std::size_t less, std::size_t more);
  bool IsWithinShare(const std::string& user, std::size_t bytes) const;
  void Restore(const storage::Memo& memo);

  const relay::StateTopic session_memos_;
  const relay::StateTopic unreleased_memos_;
  const Clock& clock_;
  const std::size_t most_bytes_;
  PostOffice& office_;

  std::map<std::uint64_t, Session> by_number_;
  std::map<std::pair<std::string, std::string>, std::uint64_t> by_name_;
  FilterTree filters_;
  std::uint64_t last_number_ = 0;
  std::size_t bytes_ = 0;
  std::map<std::string, std::size_t> bytes_by_user_;
  std::size_t unreleased_ = 0;

  std::set<std::uint64_t> changed_;  // the numbers of sessions, like the next
  std::set<std::uint64_t> with_new_releases_;
  relay::StateChanges changes_;
  bool has_promises_ = false;
};

}  // namespace forebay::mqtt::broker
