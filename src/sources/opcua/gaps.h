// Notices where values are missing. It keeps the loss until that is on record, and marks the spans
// that the server's history may fill.
#pragma once

#include "relay/intake/port.h"
#include "sources/opcua/store.h"

namespace forebay::opcua {

class Gaps {
 public:
  Gaps(const Clock& clock, relay::PullIntake& intake, Memory& memory)
      : clock_(clock), intake_(intake), memory_(memory), tracks_(memory.items().size()) {}

  // The server had no Publish request to answer for a while, so its queues have been filling.
  void OnAway() { runs_while_away_ = kRunsThatShowAnAbsence; }
  // Call these two for each message, and Admit for each of its values in between.
  void BeginMessage(const Notification& message) { published_us_ = message.published_us; }
  void EndMessage(const Notification& message, bool republished);
  // False for an exact repeat of the tag's last value.
  bool Admit(std::size_t slot, const Sample& sample);
  // The same, for a present value that was read because a message was lost.
  bool AdmitReread(std::size_t slot, const Sample& sample);

  // Messages are gone for good. The one after them was published at `until_us`.
  void OnMessagesGone(std::int64_t until_us);
  std::uint64_t lost_messages() const { return lost_messages_; }
  void OnSubscriptionLost(Unrecorded::Cause cause);

  // Ends the span of that loss, once every tag is monitored again.
  void OnMonitoredAgain(std::int64_t now_us);

  // When Record has something to do. Losses that follow each other closely share a record.
  Instant due() const;
  void Record();

 private:
  // The two requests that were waiting are answered first, and the backlog only after them.
  static constexpr int kRunsThatShowAnAbsence = 3;

  // A run is the messages that together empty the server's queues.
  struct Track {
    std::uint64_t run = 0;
    std::uint32_t values_in_run = 0;
    bool overflowed = false;
    Span before_run;  // from its last value before the run to its first in it
  };

  bool MayHaveOverflowedSilently(const Item& item) const;
  void AddGap(std::size_t slot, Span gap);
  void Note(Unrecorded::Cause cause, std::int64_t to_us, const std::string& tag);

  const Clock& clock_;
  relay::PullIntake& intake_;
  Memory& memory_;
  std::vector<Track> tracks_;        // by slot
  std::uint64_t lost_messages_ = 0;  // how often, since it started
  int runs_while_away_ = kRunsThatShowAnAbsence;
  std::uint64_t run_ = 1;
  std::int64_t published_us_ = 0;  // of the present message
  Instant may_record_at_;
};

}  // namespace forebay::opcua
