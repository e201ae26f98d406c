#include "relay/delivery/throttle.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// A thread that wakes this late loses neither its turn nor any bandwidth.
constexpr Duration kSlack = 100ms;
constexpr Duration kWhileAnotherGoes = 5ms;
// What gRPC, TLS and TCP add to a request.
constexpr std::int64_t kFramingBytes = 100;

Duration Spent(std::int64_t bytes, std::int64_t rate) {
  return std::chrono::microseconds(bytes * 1'000'000 / rate);
}

}  // namespace

Instant Throttle::Turn(const std::string& source, Instant now) {
  const MutexLock lock(mutex_);
  Share& mine = shares_[source];
  // Time spent idle earns nothing.
  mine.served = std::max(mine.served, served_at_last_turn_);
  const bool another_first = std::ranges::any_of(shares_, [&](const auto& other) {
    return other.second.waits_until > now && other.second.served < mine.served;
  });
  const Instant turn = std::max(free_at_, another_first ? now + kWhileAnotherGoes : now);
  mine.waits_until = turn + kSlack;
  return turn;
}

void Throttle::Charge(const std::string& source, std::int64_t bytes, Instant now) {
  const MutexLock lock(mutex_);
  Share& mine = shares_[source];
  mine.waits_until = {};
  if (bytes == 0) return;
  served_at_last_turn_ = std::max(served_at_last_turn_, mine.served);
  mine.served += bytes;
  free_at_ = std::max(free_at_, now - kSlack) + Spent(bytes + kFramingBytes, rate_);
}

Duration Throttle::TimeFor(std::int64_t bytes) const {
  const MutexLock lock(mutex_);
  return Spent(bytes * std::ssize(shares_), rate_);
}

}  // namespace forebay::relay
