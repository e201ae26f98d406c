// Records the loss of messages that nobody will send again: those that the broker had to drop, and
// those at QoS 0 that it missed while it was down. What is not yet in a loss record is in a memo,
// so a kill hides nothing. For one thread.
#pragma once

#include <map>

#include "relay/intake/port.h"
#include "relay/intake/pull_intake.h"

namespace forebay::mqtt::broker {

class Gaps {
 public:
  // These numbers are stored.
  enum class Cause : std::uint8_t { kAway, kNoRoom, kTooLarge, kUnread };

  Gaps(const relay::Port& port, relay::PullIntake& intake);
  // Offers the losses that an earlier run has left unrecorded. Only the first success counts.
  Status Load();

  // A message at QoS 0 is being stored, so a device would send more while the relay is away.
  void OnQos0();
  // True if it is the first message to be dropped since one was stored.
  bool OnDropped(Cause cause);
  // Notes one message as dropped, until the change that is returned is stored with it.
  storage::Mutation Insure();
  void OnStored() { dropping_ = false; }
  // All that came before `synced_until_us` is on disk.
  void Step(bool has_room, std::int64_t synced_until_us);
  // The next Step brings the memos up to date.
  void SaveSoon();

 private:
  struct Gap {
    std::uint64_t memo = 0;
    std::int64_t count = 0;
    std::int64_t from_us = 0;
    std::int64_t to_us = 0;
    Instant save_at;
  };

  Gap& Open(Cause cause);
  void Save(Cause cause, const Gap& gap);
  void Record(Cause cause, const Gap& gap, bool is_complete);

  const relay::StateTopic memos_;
  const Clock& clock_;
  relay::PullIntake& intake_;
  bool loaded_ = false;
  std::map<Cause, Gap> open_;
  std::uint64_t last_memo_ = 0;
  bool dropping_ = false;
  Instant last_qos_0_at_;
  Instant may_record_at_;
};

}  // namespace forebay::mqtt::broker
