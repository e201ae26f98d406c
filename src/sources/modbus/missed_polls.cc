#include "sources/modbus/missed_polls.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"

namespace forebay::modbus {
namespace {

constexpr Duration kBetweenSkipRecords = 10min;

}  // namespace

MissedPolls::MissedPolls(const Clock& clock, Duration interval, std::string boot_id,
                         std::string_view memo)
    : clock_(clock), interval_(interval), boot_id_(std::move(boot_id)) {
  if (memo.empty()) return;
  ByteReader in(memo);
  const bool same_boot = in.Text() == boot_id_;
  const Instant last_round{std::chrono::microseconds(in.Signed())};
  last_round_us_ = in.Signed();
  last_interval_ = std::chrono::microseconds(in.Signed());
  skipped_from_us_ = in.Signed();
  skipped_to_us_ = in.Signed();
  if (in.ok() && same_boot && last_round <= clock_.Now()) last_round_ = last_round;
  held_ = in.Signed() != 0;
  if (held_) why_ = "the source was held, and then restarted";
}

bool MissedPolls::OnHeld(std::string why) {
  why_ = std::move(why);
  // With no round before it, the loss begins with the hold.
  if (!last_round_us_) {
    last_round_ = clock_.Now();
    last_round_us_ = clock_.WallMicros();
  }
  return !std::exchange(held_, true);
}

std::optional<std::string> MissedPolls::OnRound(Instant tick) {
  const Instant now = clock_.Now();
  const std::int64_t now_us = clock_.WallMicros();
  std::optional<std::string> loss;
  if (last_round_ && (held_ || now - *last_round_ >= 2 * std::max(interval_, last_interval_))) {
    loss = fmt::format("no tag was polled between {} and {}, because {}",
                       FormatMicros(WallMicrosAt(*last_round_)), FormatMicros(now_us), why_);
  } else if (!last_round_ && last_round_us_) {
    // Without a battery, the clock may show that no time has passed.
    loss = fmt::format(
        "the machine has restarted, so any polls that were due between {} and {}, by its clock, "
        "were missed",
        FormatMicros(*last_round_us_), FormatMicros(now_us));
  }
  held_ = false;
  last_round_ = tick;
  last_round_us_ = now_us;
  last_interval_ = interval_;
  why_ = "the relay was held up";
  return loss;
}

void MissedPolls::OnSkipped(Instant since) {
  if (skipped_from_us_ == 0) skipped_from_us_ = WallMicrosAt(since);
  skipped_to_us_ = clock_.WallMicros();
}

std::optional<std::string> MissedPolls::TakeSkipped(bool last) {
  if (skipped_from_us_ == 0 || (!last && clock_.Now() < next_skip_record_)) return std::nullopt;
  next_skip_record_ = clock_.Now() + kBetweenSkipRecords;
  return fmt::format(
      "some tags missed polls between {} and {}, because a round took longer than their interval",
      FormatMicros(std::exchange(skipped_from_us_, 0)), FormatMicros(skipped_to_us_));
}

std::string MissedPolls::memo() const {
  std::string out;
  if (!last_round_us_) return out;
  PutText(last_round_ ? boot_id_ : "an earlier boot", out);
  for (const std::int64_t number :
       {Micros(last_round_.value_or(Instant()).time_since_epoch()), *last_round_us_,
        Micros(last_interval_), skipped_from_us_, skipped_to_us_, std::int64_t{held_}})
    PutSigned(number, out);
  return out;
}

std::int64_t MissedPolls::WallMicrosAt(Instant instant) const {
  return clock_.WallMicros() - Micros(clock_.Now() - instant);
}

}  // namespace forebay::modbus
