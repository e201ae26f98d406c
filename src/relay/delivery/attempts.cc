#include "relay/delivery/attempts.h"

namespace forebay::relay {

Status Attempts::OnFailed(const Status& cause, std::int64_t lost_bytes) {
  const Clock& clock = uplink_.clock();
  next_at_ = uplink_.OnFailedAttempt(overhead_before_, lost_bytes);
  const Duration wait = next_at_ - clock.Now();
  if (wait < 1min || cause.ok()) return failure_ = cause;
  std::string why = Message(cause);
  if (why.ends_with('.')) why.pop_back();
  return failure_ = Fail(cause.code(), "{}. To spare the data_budget, the next attempt is at {}",
                         why, FormatMicros(clock.WallMicros() + Micros(wait)));
}

Status Attempts::TryUpkeep(const std::function<Status()>& attempt) {
  Begin();
  RETURN_IF_ERROR(uplink_.budget().AllowsUpkeep());
  if (!failure_.ok() && uplink_.clock().Now() < next_at_) return failure_;
  const Status outcome = attempt();
  return outcome.ok() ? failure_ = Ok() : OnFailed(outcome);
}

Status Attempts::AllowsUpkeepOrDailyAttempt() {
  const Status allowed = uplink_.budget().AllowsUpkeep();
  const Instant now = uplink_.clock().Now();
  if (allowed.ok() || now < daily_attempt_at_) return Within("only one a day is sent", allowed);
  daily_attempt_at_ = now + 24h;
  return Ok();
}

}  // namespace forebay::relay
