#include "relay/delivery/throttle.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// A thread that wakes this late loses neither its turn nor any bandwidth.
constexpr Duration kSlack = 100ms;
constexpr Duration kWhileAnotherGoes = 5ms;
constexpr Duration kWhileOutranked = 50ms;
// What gRPC, TLS and TCP add to a request.
constexpr std::int64_t kFramingBytes = 100;

Duration Spent(std::int64_t bytes, std::int64_t rate) {
  return std::chrono::microseconds(rate == 0 ? 0 : bytes * 1'000'000 / rate);
}

}  // namespace

void Throttle::SetRate(std::int64_t bytes_per_second) {
  const MutexLock lock(mutex_);
  rate_ = bytes_per_second;
}

std::int64_t Throttle::rate() const {
  const MutexLock lock(mutex_);
  return rate_;
}

bool Throttle::OutrankedLocked(std::int64_t priority, Instant now) const {
  return std::ranges::any_of(shares_, [&](const auto& entry) {
    const Share& other = entry.second;
    return other.priority > priority && std::max(other.waits_until, other.busy_until) > now;
  });
}

bool Throttle::Outranked(std::int64_t priority, Instant now) const {
  const MutexLock lock(mutex_);
  return OutrankedLocked(priority, now);
}

void Throttle::NoteBusy(const std::string& source, std::int64_t priority, Instant until) {
  const MutexLock lock(mutex_);
  Share& mine = shares_[source];
  mine.priority = priority;
  mine.busy_until = until;
}

Instant Throttle::Turn(const std::string& source, std::int64_t priority, Instant now) {
  const MutexLock lock(mutex_);
  Share& mine = shares_[source];
  mine.priority = priority;
  // Time spent idle earns nothing.
  mine.served = std::max(mine.served, served_at_last_turn_[priority]);
  const bool another_first =
      rate_ > 0 && std::ranges::any_of(shares_, [&](const auto& entry) {
        const Share& other = entry.second;
        return other.priority == priority && other.waits_until > now && other.served < mine.served;
      });
  Instant turn = std::max(free_at_, another_first ? now + kWhileAnotherGoes : now);
  if (OutrankedLocked(priority, now)) turn = std::max(turn, now + kWhileOutranked);
  mine.waits_until = turn + kSlack;
  return turn;
}

void Throttle::Charge(const std::string& source, std::int64_t bytes, Instant now) {
  const MutexLock lock(mutex_);
  Share& mine = shares_[source];
  mine.waits_until = {};
  if (bytes == 0) return;
  std::int64_t& served = served_at_last_turn_[mine.priority];
  served = std::max(served, mine.served);
  mine.served += bytes;
  free_at_ = std::max(free_at_, now - kSlack) + Spent(bytes + kFramingBytes, rate_);
}

Duration Throttle::TimeFor(std::int64_t bytes) const {
  const MutexLock lock(mutex_);
  return Spent(bytes * std::ssize(shares_), rate_);
}

}  // namespace forebay::relay
