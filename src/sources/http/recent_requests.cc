#include "sources/http/recent_requests.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::http {
namespace {

constexpr std::int64_t kStoredMemoBytes = 64;
// A stored time that is this far outside the window more likely shows a wrong clock than a box that
// was off. The request is then kept for a whole window, which can do no harm.
constexpr Duration kLongestPlausibleStop = 30 * 24h;

}  // namespace

RecentRequests::RecentRequests(const relay::SourceState& state, const Clock& clock, Duration window,
                               std::size_t most)
    : memos_(state.Open("requests")), clock_(clock), window_(window), most_(most) {}

Status RecentRequests::Load() {
  std::vector<storage::Memo> memos;
  RETURN_IF_ERROR(memos_.ForEach([&](storage::Memo memo) { memos.push_back(std::move(memo)); }));
  const Instant now = clock_.Now();
  const std::int64_t now_us = clock_.WallMicros();
  const MutexLock lock(mutex_);
  for (const storage::Memo& memo : memos) {
    const std::int64_t age_us = now_us - ParseNumber(memo.value).value_or(0);
    const bool plausible = age_us > 0 && age_us < Micros(window_ + kLongestPlausibleStop);
    requests_[memo.name] = {now - 1us * (plausible ? age_us : 0)};
    by_age_.emplace_back(requests_[memo.name].at, memo.name);
  }
  std::ranges::sort(by_age_);
  ForgetOld(now);
  return Ok();
}

void RecentRequests::ForgetOld(Instant now) {
  for (; !by_age_.empty() && (by_age_.size() > most_ || now - by_age_.front().first >= window_);
       by_age_.pop_front()) {
    const auto oldest = requests_.find(by_age_.front().second);
    if (oldest == requests_.end() || oldest->second.at != by_age_.front().first) continue;
    memos_.Discard(oldest->first, kStoredMemoBytes);
    requests_.erase(oldest);
  }
}

RecentRequests::Seen RecentRequests::Begin(std::uint64_t digest, storage::Mutation& memo) {
  const std::uint64_t name = storage::Memos::NameOf(digest);
  const MutexLock lock(mutex_);
  const Instant now = clock_.Now();
  ForgetOld(now);
  const auto [known, is_new] = requests_.try_emplace(name, Request{now, State::kBeingStored});
  if (is_new) {
    by_age_.emplace_back(now, name);
    memo = memos_.Put({name, std::to_string(clock_.WallMicros())});
    return Seen::kNever;
  }
  State& state = known->second.state;
  if (state == State::kStaged && memos_.SurelyHas(name)) state = State::kStored;
  return state == State::kStored ? Seen::kStored : Seen::kBeingStored;
}

void RecentRequests::Finish(std::uint64_t digest, const Status& outcome) {
  const MutexLock lock(mutex_);
  const auto request = requests_.find(storage::Memos::NameOf(digest));
  if (request == requests_.end()) return;
  if (outcome.ok() || outcome.code() == Code::kDeadlineExceeded) {
    request->second.state = outcome.ok() ? State::kStored : State::kStaged;
    return;
  }
  // Refusals while the log is full must not push stored requests out.
  if (!by_age_.empty() && by_age_.back().second == request->first) by_age_.pop_back();
  requests_.erase(request);
}

}  // namespace forebay::http
