#include "sources/opcua/feed.h"

#include <algorithm>

namespace forebay::opcua {
namespace {

using News = Notification::News;

// One waits at the server while the answer to the other is being synced. More would only move
// values out of their queues, into the few places that a server keeps for sent messages.
constexpr std::size_t kRequestsAtOnce = 2;
constexpr std::int32_t kMostMessagesThatServersKeep = 256;
constexpr int kMostFailedRepublishes = 10;
constexpr std::size_t kMostAcksInARequest = 256;
constexpr Duration kAfterARefusedRequest = 200ms;

// Numbers wrap to 1.
std::uint32_t After(std::uint32_t number) { return std::max<std::uint32_t>(number + 1, 1); }
std::int32_t Distance(std::uint32_t from, std::uint32_t to) {
  return static_cast<std::int32_t>(to - from);
}

}  // namespace

void Feed::OnConnected() {
  requests_ = 0;
  most_requests_ = kRequestsAtOnce;
}

void Feed::OnTakenBack() {
  recovering_ = true;
  OnAway();
}

void Feed::OnAway() {
  silent_since_ = clock_.Now();
  gaps_.OnAway();
}

void Feed::OnSubscriptionLost() {
  held_.clear();
  keep_alive_.reset();
  acks_.clear();
  failures_.clear();
  recovering_ = false;
  silent_since_ = clock_.Now();
}

Status Feed::Collect() {
  Status outcome;
  for (Result<Notification>& answer : server_.TakeAnswers()) {
    requests_ -= std::min<std::size_t>(requests_, 1);
    const Code code = answer.status().code();
    if (code == Code::kResourceExhausted) most_requests_ = 1;
    if (!answer.ok()) request_at_ = clock_.Now() + kAfterARefusedRequest;
    if (code == Code::kResourceExhausted || code == Code::kDeadlineExceeded) continue;
    const Status taken = answer.ok() ? Take(*std::move(answer)) : answer.status();
    if (!taken.ok() && !IsLinkFailure(outcome)) outcome = taken;
  }
  return outcome;
}

Status Feed::Take(Notification message) {
  if (message.subscription != subscription()) {
    // A kill came between its creation and the sync of its id, or it was given up.
    const Status deleted = server_.DeleteSubscription(message.subscription);
    return IsLinkFailure(deleted) ? deleted : Ok();
  }
  silent_since_ = clock_.Now();
  for (const std::uint32_t number : message.unacknowledged) {
    if (Distance(next_number(), number) < 0 && acks_.size() < kMostAcksInARequest)
      acks_.insert(number);
  }
  if (message.news == News::kExpired || message.news == News::kTakenAway)
    return Fail(Code::kNotFound, "the server has ended the subscription");
  if (message.news == News::kKeepAlive) {
    keep_alive_ = {std::move(message)};
    return Ok();
  }
  if (Distance(next_number(), message.number) < 0) {
    if (message.published_us <= memory_.position().published_us) return Ok();  // a copy
    // The server has begun its numbers anew.
    gaps_.OnMessagesGone(message.published_us);
    memory_.ChangePosition().next_number = message.number;
    acks_.clear();
  }
  const auto same = [&](const Next& other) { return other.message.number == message.number; };
  if (std::ranges::none_of(held_, same)) held_.push_back({std::move(message)});
  return Ok();
}

Status Feed::Request() {
  for (; !recovering_ && due() <= clock_.Now(); ++requests_) {
    RETURN_IF_ERROR(server_.Publish(subscription(), {acks_.begin(), acks_.end()}));
    acks_.clear();
  }
  return Ok();
}

Result<Feed::Next*> Feed::Peek() {
  std::ranges::sort(held_, {},
                    [this](const Next& it) { return Distance(next_number(), it.message.number); });
  const auto has_next = [this] {
    return !held_.empty() && held_.front().message.number == next_number();
  };
  if (!has_next() && recovering_) {
    ASSIGN_OR_RETURN(recovering_, AskAgain(next_number()));
    silent_since_ = clock_.Now();
  }
  if (!has_next()) RETURN_IF_ERROR(CloseGap());
  if (has_next()) return &held_.front();
  return keep_alive_ ? &*keep_alive_ : nullptr;
}

void Feed::Pass() {
  if (held_.empty()) {
    if (keep_alive_ && keep_alive_->message.number == next_number())
      memory_.NoteKeepAlive(keep_alive_->message.published_us);
    keep_alive_.reset();
    return;
  }
  const Notification& message = held_.front().message;
  acks_.insert(message.number);
  std::erase_if(failures_, [&](const auto& it) { return Distance(it.first, message.number) >= 0; });
  Position& position = memory_.ChangePosition();
  position.next_number = After(message.number);
  position.published_us = message.published_us;
  // A message that is sent again does not say whether more was waiting.
  if (!message.more && !held_.front().republished) position.drained_us = message.published_us;
  held_.erase(held_.begin());
}

Result<bool> Feed::AskAgain(std::uint32_t number) {
  // A message that cannot be decoded ends the connection each time. First see whether later ones
  // come. If they do, and it still fails, it must not hold them up for ever.
  const int failures = failures_.contains(number) ? failures_.at(number) : 0;
  if (failures >= (recovering_ ? kMostFailedRepublishes / 2 : kMostFailedRepublishes)) return false;
  Result<Notification> again = server_.Republish(subscription(), number);
  if (IsLinkFailure(again.status())) {
    ++failures_[number];
    return again.status();
  }
  failures_.erase(number);
  // Some servers answer an unknown number with an empty message.
  if (!again.ok() || again->number != number || again->news == News::kKeepAlive) return false;
  held_.insert(held_.begin(), {*std::move(again), /*republished=*/true});
  return true;
}

// A later message, or a keep-alive, shows which numbers have been used.
Status Feed::CloseGap() {
  if (held_.empty() && !keep_alive_) return Ok();
  const Notification& later = (held_.empty() ? *keep_alive_ : held_.front()).message;
  const std::uint32_t end = later.number;
  std::int64_t until_us = later.published_us;
  if (Distance(next_number(), end) <= 0) return Ok();
  std::uint32_t number = next_number();
  if (Distance(number, end) > kMostMessagesThatServersKeep)
    number = After(end - kMostMessagesThatServersKeep - 1);
  for (; number != end; number = After(number)) {
    ASSIGN_OR_RETURN(const bool found, AskAgain(number));
    if (!found) continue;
    until_us = held_.front().message.published_us;
    break;
  }
  if (number == next_number()) return Ok();
  gaps_.OnMessagesGone(until_us);
  memory_.ChangePosition().next_number = number;
  return Ok();
}

}  // namespace forebay::opcua
