#include "relay/delivery/uplink.h"

#include <set>

namespace forebay::relay {
namespace {

// Each charge is a write to the flash.
constexpr std::int64_t kSmallestCharge = 2 << 10;
// Failed attempts may use half of each day's share of the budget. What they have not used in the
// last two hours lets the first retries of an outage come at the usual pace.
constexpr std::int64_t kSharesOfFailures = 2;
constexpr Duration kSavedForFailures = 2h;

}  // namespace

Uplink::Uplink(const Context& context, const std::string& target, bool with_lakebase)
    : clock_(context.clock),
      hops_{ZerobusHop(target), {"workspace", target}},
      budget_(context, target) {
  if (with_lakebase) hops_.push_back(LakebaseHop());
  accounted_for_ = Carried();
}

void Uplink::Configure(const config::Target& target, const std::vector<config::Source>& sources) {
  throttle_.SetRate(target.max_bandwidth);
  const std::int64_t share_before = budget_.share_of_a_day();
  budget_.SetLimit(target.data_budget);
  std::set<std::int64_t> priorities;
  bool fresh_first = false;
  for (const config::Source& source : sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      if (to->target.section != target.section) continue;
      priorities.insert(to->priority);
      fresh_first |= to->drain_order == config::DrainOrder::kFreshFirst;
    }
  }
  {
    // A new budget owes nothing for the failures under the old one.
    const MutexLock lock(mutex_);
    if (budget_.share_of_a_day() != share_before) failures_paid_at_.reset();
  }
  needs_short_queue_ = fresh_first || priorities.size() > 1 || target.data_budget.bytes > 0;
}

std::int64_t Uplink::Carried() const {
  std::int64_t bytes = 0;
  for (const NetworkHop& hop : hops_) bytes += TrafficOn(hop).total();
  return bytes;
}

void Uplink::OnSent(std::int64_t priority, std::int64_t message_bytes) {
  const MutexLock lock(mutex_);
  accounted_for_ += message_bytes;
  budget_.Spend(priority, message_bytes);
}

std::int64_t Uplink::TallyOverhead() {
  const MutexLock lock(mutex_);
  const std::int64_t more = std::max<std::int64_t>(0, Carried() - accounted_for_);
  accounted_for_ += more;
  overhead_ += more;
  // At the lowest priority, the budget does not take an outage for a need that will go on.
  if (overhead_ - overhead_charged_ >= kSmallestCharge)
    budget_.Spend(0, overhead_ - std::exchange(overhead_charged_, overhead_));
  return overhead_;
}

Instant Uplink::OnFailedAttempt(std::int64_t overhead_before, std::int64_t lost_bytes) {
  const std::int64_t overhead = TallyOverhead();
  const std::int64_t a_day = budget_.share_of_a_day() / kSharesOfFailures;
  const Instant now = clock_.Now();
  const MutexLock lock(mutex_);
  // Attempts overlap, and no byte counts twice.
  const std::int64_t bytes =
      lost_bytes +
      std::max<std::int64_t>(0, overhead - std::max(overhead_before, overhead_blamed_));
  overhead_blamed_ = std::max(overhead_blamed_, overhead);
  if (a_day == 0 || bytes == 0) return now;
  // However small the budget is, each loop tries once a day.
  const auto cost = std::chrono::duration_cast<Duration>(
      24h * std::min(1.0, static_cast<double>(bytes) / static_cast<double>(a_day)));
  const Instant earliest = now - kSavedForFailures;
  failures_paid_at_ =
      std::min(std::max(failures_paid_at_.value_or(earliest), earliest) + cost, now + 24h);
  return *failures_paid_at_;
}

}  // namespace forebay::relay
