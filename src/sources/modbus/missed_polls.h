// A device keeps no past values, so a poll that did not happen is lost. This notices such polls,
// and words their loss records. What it remembers is stored with each round, and so outlives a
// crash.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

namespace forebay::modbus {

class MissedPolls {
 public:
  // `interval` is the shortest of the source's. `boot_id` changes when the machine restarts, and
  // elapsed time with it. `memo` is what memo() last gave, or empty.
  MissedPolls(const Clock& clock, Duration interval, std::string boot_id, std::string_view memo);

  // Why no round begins now, as in "the log was full". True if the hold is new, and so the memo.
  bool OnHeld(std::string why);
  // A round begins. `tick` is when the shortest interval last fell due. Returns the loss record, if
  // a round was held or a whole interval has gone by without one.
  std::optional<std::string> OnRound(Instant tick);

  // Some tags missed polls since then, because their last answers were still awaited.
  void OnSkipped(Instant since);
  // The loss record for those. There is at most one in ten minutes, except for the `last`.
  std::optional<std::string> TakeSkipped(bool last);

  std::string memo() const;

 private:
  std::int64_t WallMicrosAt(Instant instant) const;

  const Clock& clock_;
  const Duration interval_;
  const std::string boot_id_;

  // When it was due, since a late start would hide part of the gap after it. Nothing if it was
  // before the machine restarted.
  std::optional<Instant> last_round_;
  std::optional<std::int64_t> last_round_us_;
  Duration last_interval_{};
  bool held_ = false;  // since the last round
  std::string why_ = "the source was not running";

  std::int64_t skipped_from_us_ = 0;  // zero if none are unrecorded
  std::int64_t skipped_to_us_ = 0;
  Instant next_skip_record_;
};

}  // namespace forebay::modbus
