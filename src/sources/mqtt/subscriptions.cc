#include "sources/mqtt/subscriptions.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time_text.h"
#include "sources/mqtt/client.h"
#include "sources/mqtt/topics.h"

namespace forebay::mqtt {
namespace {

using Json = nlohmann::json;

// Nothing marks the last retained message, so a busy connection is given this long to bring them.
constexpr Duration kRetainedComeWithin = 30s;
// Longer than the longest pause of a rival that reconnects.
constexpr Duration kLastingConnection = 1min;
constexpr int kShortConnectionsInAnEviction = 3;
constexpr std::int64_t kRememberHeardEveryUs = 600 * kMicrosPerSecond;

}  // namespace

Subscriptions::Subscriptions(const std::vector<std::string>& wanted, const Clock& clock,
                             const std::string& memory)
    : wanted_(wanted.begin(), wanted.end()), clock_(clock) {
  if (memory.empty()) return;
  const Json stored = Json::parse(memory);
  stored.at("asked").get_to(asked_);
  stored.at("granted").get_to(granted_);
  stored.at("settled").get_to(settled_);
  last_read_at_us_ = stored.at("heard_at_us").get_to(heard_at_us_);
}

std::string Subscriptions::memory() const {
  return Json{{"asked", asked_},
              {"granted", granted_},
              {"settled", settled_},
              {"heard_at_us", heard_at_us_}}
      .dump();
}

Subscriptions::Plan Subscriptions::OnConnected(bool session_present) {
  Plan plan;
  if (!session_present) {
    if (!granted_.empty()) {
      plan.loss = fmt::format(
          "the broker had forgotten the subscription, so an unknown number of messages published "
          "between {} and {} never came",
          FormatMicros(last_read_at_us_), FormatMicros(clock_.WallMicros()));
    }
    asked_ = granted_ = settled_ = {};
  }
  for (const std::string& filter : asked_) {
    if (!wanted_.contains(filter)) plan.requests.push_back({filter, /*subscribe=*/false});
  }
  // Even a session that is present may be a new one, whose CONNACK never reached us.
  for (const std::string& filter : wanted_)
    plan.requests.push_back({filter, /*subscribe=*/true, !settled_.contains(filter)});
  asked_.insert(wanted_.begin(), wanted_.end());
  unanswered_ = static_cast<int>(plan.requests.size());
  connected_at_ = clock_.Now();
  heard_at_us_ = last_read_at_us_ = clock_.WallMicros();
  return plan;
}

void Subscriptions::OnAnswer(const Request& request, int code) {
  --unanswered_;
  answered_at_ = clock_.Now();
  refused_.erase(request.filter);
  if (request.subscribe && code != 1) refused_[request.filter] = code;
  if (request.subscribe && code <= 1) {
    granted_.insert(request.filter);
    return;
  }
  granted_.erase(request.filter);
  settled_.erase(request.filter);
  if (!request.subscribe) asked_.erase(request.filter);
}

void Subscriptions::OnRead(bool quiet) {
  const Instant now = clock_.Now();
  last_read_at_us_ = clock_.WallMicros();
  if (std::abs(last_read_at_us_ - heard_at_us_) >= kRememberHeardEveryUs)
    heard_at_us_ = last_read_at_us_;
  if (all_answered() && (quiet || now >= answered_at_ + kRetainedComeWithin) &&
      settled_ != granted_)
    settled_ = granted_;
  if (connected_at_ && now >= *connected_at_ + kLastingConnection) short_connections_ = 0;
}

void Subscriptions::OnLeft() {
  heard_at_us_ = last_read_at_us_;
  connected_at_.reset();
}

void Subscriptions::OnDisconnected(bool evicted) {
  // MQTT 3.1.1 has no way to name the cause, and some brokers do not in MQTT 5.
  const bool was_short = connected_at_ && clock_.Now() < *connected_at_ + kLastingConnection;
  short_connections_ = evicted     ? kShortConnectionsInAnEviction
                       : was_short ? short_connections_ + 1
                                   : 0;
  OnLeft();
}

bool Subscriptions::being_evicted() const {
  return short_connections_ >= kShortConnectionsInAnEviction;
}

bool Subscriptions::IsRepeat(const MqttMessage& message) const {
  if (!message.retained) return false;
  bool repeat = false;
  for (const std::string& filter : wanted_) {
    if (!Matches(filter, message.topic)) continue;
    if (!settled_.contains(filter)) return false;
    repeat = true;
  }
  return repeat;
}

Status Subscriptions::Refusals() const {
  if (refused_.empty()) return Ok();
  const auto& [filter, code] =
      *std::ranges::max_element(refused_, {}, [](const auto& entry) { return entry.second; });
  if (code == 0)
    return Fail(Code::kFailedPrecondition,
                "the broker grants only QoS 0 for {}, so it keeps nothing while the relay is away; "
                "allow QoS 1 there",
                filter);
  return Fail(Code::kPermissionDenied,
              "the broker refused the subscription to {} ({}); let this client read it", filter,
              DescribeRefusal(code));
}

}  // namespace forebay::mqtt
