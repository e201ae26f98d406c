#include "sources/mqtt/client/subscriptions.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "base/time_text.h"
#include "sources/mqtt/messages/sparkplug.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt {
namespace {

using Json = nlohmann::json;

// Nothing marks the last retained message, so a busy connection is given this long to bring them.
constexpr Duration kRetainedComeWithin = 30s;
// Longer than the longest pause of a rival that reconnects.
constexpr Duration kLastingConnection = 1min;
constexpr int kShortConnectionsInAnEviction = 3;
constexpr std::int64_t kRememberHeardEveryUs = 600 * kMicrosPerSecond;
// A broker drops QoS 0 messages for a client that does not read, as for one that is away.
constexpr Duration kLongestHarmlessStall = 10s;
constexpr Duration kForgetQos0After = 7 * 24h;

const std::string kCertificates = std::string(kCertificatesRoot) + "#";

template <typename Filters>
bool AnyOverlap(const Filters& filters) {
  for (auto one = filters.begin(); one != filters.end(); ++one) {
    if (std::any_of(filters.begin(), one, [&](const auto& other) { return Overlap(*one, other); }))
      return true;
  }
  return false;
}

// Two groups may be given different messages, so all shared filters count as one.
std::uint32_t IdOf(const std::string& filter) {
  constexpr std::uint32_t kLargestId = (1 << 28) - 1;
  return IsShared(filter) ? 1 : 2 + Digest(filter) % (kLargestId - 1);
}

}  // namespace

Status ExplainGrant(const std::string& filter, int code) {
  if (code == 0)
    return Fail(Code::kFailedPrecondition,
                "the broker grants only QoS 0 for {}, so it keeps nothing while the relay is away; "
                "allow QoS 1 there",
                filter);
  if (code < kFirstRefusal) return Ok();
  return Fail(Code::kPermissionDenied,
              "the broker refused the subscription to {} ({}); let this client read it", filter,
              DescribeRefusal(code));
}

Subscriptions::Subscriptions(Wanted wanted, const Clock& clock, const std::string& memory)
    : wanted_(std::move(wanted)),
      clock_(clock),
      wanted_overlap_(AnyOverlap(wanted_.filters)),
      client_id_(wanted_.client_id),
      broker_(wanted_.broker),
      qos_0_at_(clock.Now()) {
  if (memory.empty()) return;
  const Json stored = Json::parse(memory);
  stored.at("asked").get_to(asked_);
  stored.at("granted").get_to(granted_);
  stored.at("settled").get_to(settled_);
  last_read_at_us_ = stored.at("heard_at_us").get_to(heard_at_us_);
  // Forebay 0.2.0 stored none of these. Sparkplug is always sent at QoS 0.
  may_send_qos_0_ = !stored.contains("sends_qos_0") && wanted_.certificates;
  sends_qos_0_ = stored.value("sends_qos_0", false);
  broker_ = stored.value("broker", broker_);
  if (!asked_.empty()) client_id_ = stored.value("client_id", client_id_);
  // A move that was begun is finished first, since its new session may have messages already.
  next_client_id_ = stored.value("next_client_id", "");
  if (next_client_id_.empty() && client_id_ != wanted_.client_id)
    next_client_id_ = wanted_.client_id;
  old_session_has_rival_ = is_moving() && stored.value("has_rival", false);
}

std::string Subscriptions::memory() const {
  return Json{{"client_id", client_id_},
              {"next_client_id", next_client_id_},
              {"broker", broker_},
              {"asked", asked_},
              {"granted", granted_},
              {"settled", settled_},
              {"heard_at_us", heard_at_us_},
              {"sends_qos_0", sends_qos_0_},
              {"has_rival", old_session_has_rival_ || being_evicted()}}
      .dump();
}

bool Subscriptions::WantsAllItHad() const {
  return broker_ == wanted_.broker && !granted_.empty() &&
         std::ranges::all_of(granted_, [this](const std::string& filter) {
           return std::ranges::count(wanted_.filters, filter) > 0;
         });
}

std::vector<Subscription> Subscriptions::InForce() const {
  std::vector<Subscription> all;
  all.reserve(granted_.size());
  for (const std::string& filter : granted_) all.push_back(SubscriptionTo(filter));
  return all;
}

void Subscriptions::OnMoved() {
  client_id_ = std::exchange(next_client_id_, "");
  if (client_id_ != wanted_.client_id) next_client_id_ = wanted_.client_id;
  short_connections_ = 0;
  old_session_has_rival_ = false;
}

std::string Subscriptions::SinceLastRead() const {
  return fmt::format("between {} and {}", FormatMicros(last_read_at_us_),
                     FormatMicros(clock_.WallMicros()));
}

std::optional<std::string> Subscriptions::OnConnected(bool session_present) {
  std::optional<std::string> loss;
  if (!session_present && !granted_.empty()) {
    loss = fmt::format("{}, so an unknown number of messages published {} never came",
                       broker_ == wanted_.broker
                           ? "the broker had forgotten the subscription"
                           : "the source has left the broker at " + broker_ + " for another",
                       SinceLastRead());
  } else if ((sends_qos_0_ || may_send_qos_0_) && !granted_.empty()) {
    loss = fmt::format(
        "the relay was away from the broker {}, so any QoS 0 messages of that time may be lost",
        SinceLastRead());
  }
  // A move needs to know what the new session is to have.
  if (!session_present && !is_moving()) asked_ = granted_ = settled_ = {};
  broker_ = wanted_.broker;
  requested_ = {};
  refused_ = {};
  unanswered_ = 0;
  may_send_qos_0_ = overlaps_ = leaving_ = awaits_certificates_ = false;
  connected_at_ = last_read_at_ = clock_.Now();
  heard_at_us_ = last_read_at_us_ = clock_.WallMicros();
  return loss;
}

// A filter that a wider one covers would only bring second copies, unless that one is refused.
bool Subscriptions::IsNeeded(const std::string& filter) const {
  if (std::ranges::count(wanted_.filters, filter) == 0) return false;
  if (!wanted_overlap_ || IsShared(filter)) return true;
  return std::ranges::none_of(wanted_.filters, [&](const std::string& wider) {
    return wider != filter && !IsShared(wider) && !refused_.contains(wider) &&
           Covers(wider, filter);
  });
}

Subscription Subscriptions::SubscriptionTo(const std::string& filter) const {
  return {.filter = filter,
          .wants_retained = !settled_.contains(filter),
          .id = wanted_overlap_ ? IdOf(filter) : 0};
}

std::vector<Subscriptions::Request> Subscriptions::TakeRequests() {
  std::vector<Request> requests;
  const auto ask = [&](Subscription subscription, bool subscribe) {
    if (!requested_.insert(subscription.filter).second) return;
    if (subscribe) asked_.insert(subscription.filter);
    requests.push_back({std::move(subscription), subscribe});
    ++unanswered_;
  };
  const bool moving = is_moving();
  // Even a session that is present may be a new one, whose CONNACK never reached us.
  for (const std::string& filter : wanted_.filters) {
    if (!moving && IsNeeded(filter)) ask(SubscriptionTo(filter), /*subscribe=*/true);
  }
  // Old filters go only once the new ones are in force, so that no message falls between them.
  if (all_answered() && !moving && wanted_.certificates && !certificates_forbidden_ &&
      !requested_.contains(kCertificates)) {
    ask({kCertificates, /*qos=*/0, /*wants_retained=*/true}, /*subscribe=*/true);
    awaits_certificates_ = true;
  }
  if (all_answered() && (!moving || leaving_)) {
    for (const std::string& filter : asked_) ask({filter}, /*subscribe=*/false);
  }
  if (!requests.empty()) overlaps_ |= AnyOverlap(asked_);
  return requests;
}

void Subscriptions::RetryRefused() {
  for (const auto& [filter, code] : refused_) requested_.erase(filter);
}

void Subscriptions::OnAnswer(const Request& request, int code) {
  const std::string& filter = request.subscription.filter;
  --unanswered_;
  answered_at_ = clock_.Now();
  // The new session has these filters now. And a broker need not have certificates.
  if (leaving_ || std::exchange(awaits_certificates_, false)) return;
  if (request.subscribe && !ExplainGrant(filter, code).ok()) {
    refused_[filter] = code;
  } else if (refused_.erase(filter) > 0) {
    // The narrower filters that stood in for it can go.
    for (const std::string& wanted : wanted_.filters) {
      if (!IsNeeded(wanted)) requested_.erase(wanted);
    }
  }
  if (request.subscribe && code < kFirstRefusal) {
    granted_.insert(filter);
    return;
  }
  granted_.erase(filter);
  settled_.erase(filter);
  if (!request.subscribe) asked_.erase(filter);
}

std::set<std::uint32_t> Subscriptions::IdsInForce() const {
  std::set<std::uint32_t> ids;
  for (const std::string& filter : granted_) {
    if (IsNeeded(filter)) ids.insert(IdOf(filter));
  }
  return ids;
}

bool Subscriptions::Admit(const MqttMessage& message) {
  const auto matches = [&](const std::string& filter) { return Matches(filter, message.topic); };
  if (message.topic.starts_with(kCertificatesRoot) &&
      std::ranges::none_of(wanted_.filters, matches))
    return false;
  // A shared filter brings no retained message.
  const auto has_brought_it = [&](const std::string& filter) {
    return !IsShared(filter) && matches(filter);
  };
  if (message.retained) return std::ranges::none_of(settled_, has_brought_it);
  // Our own rebirth requests come back at QoS 0.
  const bool is_command = message.topic.starts_with(kSparkplugRoot) &&
                          message.topic.find("/NCMD/") != std::string::npos;
  if (message.qos == 0 && !is_command) {
    sends_qos_0_ = true;
    qos_0_at_ = last_read_at_;
  }
  return true;
}

std::optional<std::string> Subscriptions::OnRead(bool quiet) {
  const Instant now = clock_.Now();
  std::optional<std::string> loss;
  if (sends_qos_0_ && now > last_read_at_ + kLongestHarmlessStall)
    loss = fmt::format(
        "the relay read nothing from the broker {}, so any QoS 0 messages of that time may be lost",
        SinceLastRead());
  last_read_at_ = now;
  last_read_at_us_ = clock_.WallMicros();
  if (std::abs(last_read_at_us_ - heard_at_us_) >= kRememberHeardEveryUs)
    heard_at_us_ = last_read_at_us_;
  if (now > qos_0_at_ + kForgetQos0After) sends_qos_0_ = false;
  if (all_answered() && !is_moving() && (quiet || now >= answered_at_ + kRetainedComeWithin) &&
      settled_ != granted_)
    settled_ = granted_;
  if (connected_at_ && now >= *connected_at_ + kLastingConnection) short_connections_ = 0;
  return loss;
}

void Subscriptions::OnLeft() {
  heard_at_us_ = last_read_at_us_;
  connected_at_.reset();
}

void Subscriptions::OnDisconnected(bool evicted) {
  // Some brokers refuse a subscription by hanging up.
  if (awaits_certificates_) {
    certificates_forbidden_ = true;
    asked_.erase(kCertificates);
  }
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

Status Subscriptions::Refusals() const {
  if (refused_.empty()) return Ok();
  const auto& [filter, code] =
      *std::ranges::max_element(refused_, {}, [](const auto& entry) { return entry.second; });
  return ExplainGrant(filter, code);
}

}  // namespace forebay::mqtt
