#include "relay/delivery/data_budget.h"

#include <fmt/ranges.h>

#include <numeric>

#include "base/text.h"
#include "relay/timekeeper.h"

namespace forebay::relay {
namespace {

namespace chrono = std::chrono;

// A box without a battery starts with an old date, and setting its clock must not renew the budget.
// But a clock that was once wrongly ahead must not hold delivery until that date either.
constexpr Duration kBelieveEarlierClockAfter = 24h;

// The day or month that has this time, as its start and end.
std::pair<std::int64_t, std::int64_t> PeriodOf(config::DataBudget::Period period,
                                               std::int64_t at_us) {
  chrono::sys_days start = chrono::floor<chrono::days>(
      chrono::sys_time<chrono::microseconds>(chrono::microseconds(at_us)));
  chrono::sys_days end = start + chrono::days(1);
  if (period == config::DataBudget::Period::kMonth) {
    const chrono::year_month_day today(start);
    start = today.year() / today.month() / 1;
    end = today.year() / today.month() / 1 + chrono::months(1);
  }
  return {start.time_since_epoch() / 1us, end.time_since_epoch() / 1us};
}

}  // namespace

DataBudget::DataBudget(const Context& context, const std::string& target)
    : context_(context), memos_(storage::Memos::Of("data budget", target)) {}

Status DataBudget::Load() {
  std::array<Period, 2> stored;
  RETURN_IF_ERROR(memos_.ForEach(context_.log.reader(), [&](const storage::Memo& memo) {
    Period& period = stored.at(memo.name == kPresent ? kPresent : kLeft);
    const std::vector<std::string_view> numbers = Split(memo.value, ' ');
    if (numbers.size() != period.spent.size() + 1) return;
    period.start_us = ParseNumber(numbers[0]).value_or(0);
    for (std::size_t i = 0; i < period.spent.size(); ++i)
      period.spent.at(i) = ParseNumber(numbers[i + 1]).value_or(0);
  }));
  const MutexLock lock(mutex_);
  present_ = stored[kPresent];
  left_ = stored[kLeft];
  return Ok();
}

void DataBudget::Remember(Slot slot, const Period& period) const {
  // While the log cannot be written, each of these would stay in memory. The next one has the
  // total.
  if (context_.log.uncommitted().failing) return;
  const storage::Mutation memo =
      memos_.Put({slot, fmt::format("{} {}", period.start_us, fmt::join(period.spent, " "))});
  context_.log.Stage([&](storage::Change& change) { change.Write(memo, storage::Sync::kNo); });
}

void DataBudget::SetLimit(config::DataBudget limit) {
  const MutexLock lock(mutex_);
  limit_ = limit;
}

std::int64_t DataBudget::FollowClock() {
  const auto [start, end] = PeriodOf(limit_.period, context_.clock.WallMicros());
  const bool behind = present_.start_us >= end;
  const bool comes_back = left_.start_us == start && present_.start_us != start;
  if (behind && !comes_back && !context_.timekeeper.confirmed()) {
    clock_behind_since_ = clock_behind_since_.value_or(context_.clock.Now());
    if (context_.clock.Now() < *clock_behind_since_ + kBelieveEarlierClockAfter)
      return PeriodOf(limit_.period, present_.start_us).second;
  }
  clock_behind_since_.reset();
  if (comes_back || present_.start_us < start) {
    left_ = std::exchange(present_, comes_back ? left_ : Period{start});
    Remember(kLeft, left_);
    Remember(kPresent, present_);
  }
  present_.start_us = start;
  return end;
}

std::int64_t DataBudget::SpentFrom(std::int64_t priority) const {
  return std::accumulate(present_.spent.begin() + priority, present_.spent.end(), std::int64_t{0});
}

std::int64_t DataBudget::LimitFor(std::int64_t priority) const {
  return limit_.bytes + (priority >= config::kUrgentPriority ? limit_.bytes / 10 : 0);
}

std::optional<std::int64_t> DataBudget::LeftFor(std::int64_t priority) {
  const MutexLock lock(mutex_);
  if (limit_.bytes == 0) return std::nullopt;
  FollowClock();
  return LimitFor(priority) - SpentFrom(0);
}

std::int64_t DataBudget::share_of_a_day() {
  const MutexLock lock(mutex_);
  return limit_.period == config::DataBudget::Period::kDay ? limit_.bytes : limit_.bytes / 31;
}

Status DataBudget::AllowsUpkeep() {
  const MutexLock lock(mutex_);
  if (limit_.bytes == 0) return Ok();
  const std::int64_t end_us = FollowClock();
  if (SpentFrom(0) < limit_.bytes + limit_.bytes / 20) return Ok();
  return Fail(Code::kResourceExhausted,
              "the data_budget of {} is overspent, so this waits until {}",
              FormatBytes(limit_.bytes), FormatMicros(end_us));
}

Status DataBudget::Allows(std::int64_t priority) {
  const MutexLock lock(mutex_);
  if (limit_.bytes == 0) return Ok();
  const std::int64_t end_us = FollowClock();
  const std::int64_t left = LimitFor(priority) - SpentFrom(0);
  if (left <= 0) {
    return Fail(Code::kResourceExhausted,
                "the data_budget of {} is spent, so the rows stay in the log until {}",
                FormatBytes(limit_.bytes), FormatMicros(end_us));
  }
  if (priority >= config::kUrgentPriority) return Ok();
  // Early in the period, one burst would be taken for a huge rate.
  const double elapsed =
      std::clamp(static_cast<double>(context_.clock.WallMicros() - present_.start_us) /
                     static_cast<double>(end_us - present_.start_us),
                 0.25, 1.0);
  if (static_cast<double>(left) >
      static_cast<double>(SpentFrom(priority + 1)) * (1 - elapsed) / elapsed)
    return Ok();
  return Fail(Code::kResourceExhausted,
              "higher priorities need the last {} of the data_budget, so the rows stay in the log, "
              "at most until {}",
              FormatBytes(left), FormatMicros(end_us));
}

void DataBudget::Spend(std::int64_t priority, std::int64_t bytes) {
  const MutexLock lock(mutex_);
  if (limit_.bytes == 0) return;
  FollowClock();
  present_.spent.at(priority) += bytes;
  Remember(kPresent, present_);
}

DataBudget::Balance DataBudget::balance() {
  const MutexLock lock(mutex_);
  if (limit_.bytes == 0) return {};
  const std::int64_t end_us = FollowClock();
  return {limit_.bytes, SpentFrom(0), end_us};
}

}  // namespace forebay::relay
