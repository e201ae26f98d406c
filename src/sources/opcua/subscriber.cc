#include "sources/opcua/subscriber.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "base/time_text.h"

namespace forebay::opcua {
namespace {

constexpr Duration kBetweenKeepAlives = 2s;
constexpr Duration kLongestBetweenTurns = 1s;
constexpr int kMostFruitlessRecoveries = 3;
constexpr Duration kLongestLastSync = 5s;
// Commits no longer wake a source that is being destroyed.
constexpr Duration kLookWhileStopping = 20ms;

}  // namespace

SubscriptionTerms WantedTerms(const Options& options) {
  const Duration interval = options.publishing_interval;
  const auto keep_alive = std::max<std::uint32_t>(kBetweenKeepAlives / interval, 1);
  return {0, interval, keep_alive,
          std::max<std::uint32_t>(options.recovery_window / interval, 10 * keep_alive)};
}

Subscriber::Subscriber(const relay::Port& port, Options options, Server& server, Memory memory,
                       std::string run_id)
    : port_(port),
      clock_(port.clock()),
      options_(std::move(options)),
      server_(server),
      intake_(port.OpenPullIntake()),
      memory_(std::move(memory)),
      dictionary_(server),
      store_(intake_, memory_, dictionary_, std::move(run_id)),
      items_(port, options_, server, memory_, dictionary_, store_),
      gaps_(clock_, intake_, memory_),
      feed_(clock_, server, memory_, gaps_),
      backfill_(port, server, memory_, dictionary_, store_, items_, gaps_),
      backoff_(200ms, 15s, port.seed()) {}

void Subscriber::Stop() { give_up_at_ = std::min(give_up_at_, clock_.Now() + kLongestLastSync); }

Instant Subscriber::Step() {
  if (stopped()) return kNever;
  intake_.Step();
  if (stopping()) return Finish();
  Result<Instant> due = kNever;
  if (intake_.settled()) {
    due = Advance();
  } else if (!intake_.obstacle().ok() && phase_ == Phase::kReceiving) {
    due = WaitForRoom();
  }
  if (!due.ok()) OnFailure(due.status());
  const Instant offer_at = intake_.Step();
  if (!intake_.settled()) return offer_at;
  return due.value_or(clock_.Now());
}

Result<Instant> Subscriber::Advance() {
  const bool has_room = port_.vacancy() == relay::Vacancy::kSome;
  if (has_room && gaps_.due() <= clock_.Now()) {
    gaps_.Record();
    return clock_.Now();
  }
  Result<Instant> due = kNever;
  if (clock_.Now() < retry_at_) {
    due = retry_at_;
  } else if (phase_ == Phase::kResting) {
    due = Connect();
  } else if (phase_ == Phase::kTakingBack) {
    due = TakeBack();
  } else if (phase_ == Phase::kSubscribing) {
    due = Subscribe();
  } else {
    due = has_room ? Receive() : WaitForRoom();
  }
  return due.ok() && has_room ? std::min(*due, gaps_.due()) : due;
}

Result<Instant> Subscriber::Connect() {
  ASSIGN_OR_RETURN(std::string ticket, server_.Connect(memory_.ticket()));
  // Without the ticket, the next start would open a second session beside this one.
  memory_.ChangeTicket() = std::move(ticket);
  store_.SyncMemory();
  feed_.OnConnected();
  phase_ = Phase::kTakingBack;
  return clock_.Now();
}

Result<Instant> Subscriber::TakeBack() {
  ASSIGN_OR_RETURN(const ServerFacts facts, server_.ReadFacts());
  dictionary_.Reset(facts.namespaces);
  items_.OnConnected();
  backfill_.Restart();
  const Subscription& subscription = memory_.subscription();
  if (subscription.terms.id == 0) {
    phase_ = Phase::kSubscribing;
    return clock_.Now();
  }
  const bool restarted = facts.started_us != subscription.server_started_us;
  Status held = RenewTerms();
  // A server that has restarted may have given the same id to another client's subscription.
  if (held.code() == Code::kNotFound && (!restarted || subscription.durable)) {
    held = server_.TransferSubscription(subscription.terms.id);
    if (held.ok()) held = RenewTerms();
  }
  if (IsLinkFailure(held)) return held;
  if (!held.ok()) {
    RETURN_IF_ERROR(
        Abandon(restarted ? Unrecorded::kServerRestarted : Unrecorded::kSubscriptionGone));
  } else if (fruitless_recoveries_ >= kMostFruitlessRecoveries) {
    RETURN_IF_ERROR(Abandon(Unrecorded::kSubscriptionDead));
  } else {
    if (restarted) memory_.ChangeSubscription().server_started_us = facts.started_us;
    feed_.OnTakenBack();
    phase_ = Phase::kReceiving;
  }
  return clock_.Now();
}

// A server that cannot modify a subscription leaves it as it is.
Status Subscriber::RenewTerms() {
  SubscriptionTerms wanted = WantedTerms(options_);
  wanted.id = memory_.subscription().terms.id;
  const Result<SubscriptionTerms> granted = server_.ModifySubscription(wanted);
  if (granted.ok() && *granted != memory_.subscription().terms)
    memory_.ChangeSubscription().terms = *granted;
  const bool matters =
      IsLinkFailure(granted.status()) || granted.status().code() == Code::kNotFound;
  return matters ? granted.status() : Ok();
}

Status Subscriber::Abandon(Unrecorded::Cause cause) {
  const std::uint32_t id = std::exchange(memory_.ChangeSubscription().terms.id, 0);
  gaps_.OnSubscriptionLost(cause);
  items_.OnSubscriptionLost();
  feed_.OnSubscriptionLost();
  backfill_.Restart();
  store_.SyncMemory();
  phase_ = Phase::kSubscribing;
  const Status deleted =
      cause == Unrecorded::kSubscriptionDead ? server_.DeleteSubscription(id) : Ok();
  return IsLinkFailure(deleted) ? deleted : Ok();
}

Result<Instant> Subscriber::Subscribe() {
  ASSIGN_OR_RETURN(const ServerFacts facts, server_.ReadFacts());
  ASSIGN_OR_RETURN(const SubscriptionTerms terms,
                   server_.CreateSubscription(WantedTerms(options_)));
  Status durable = server_.MakeDurable(terms.id, options_.recovery_window);
  if (IsLinkFailure(durable)) return durable;
  Subscription& subscription = memory_.ChangeSubscription();
  if (subscription.first_handle == 0)
    subscription.first_handle = subscription.next_handle =
        1 + Digest(port_.log_id() + port_.source()) % (1U << 31);
  subscription.endpoint = options_.endpoint;
  subscription.terms = terms;
  subscription.durable = durable.ok();
  subscription.server_started_us = facts.started_us;
  Position& position = memory_.ChangePosition();
  position = {
      .published_us = facts.now_us, .drained_us = facts.now_us, .unrecorded = position.unrecorded};
  store_.SyncMemory();
  const Duration lifetime = terms.publishing_interval * terms.lifetime_count;
  if (!durable.ok() && lifetime < options_.recovery_window * 9 / 10)
    port_.Warn(fmt::format("the server keeps the subscription for only {} while the relay is away",
                           FormatSpan(Micros(lifetime))));
  fruitless_recoveries_ = 0;
  feed_.OnSubscriptionLost();
  phase_ = Phase::kReceiving;
  return clock_.Now();
}

Result<Instant> Subscriber::Receive() {
  // A full log, a slow disk or a slow call has kept it from asking.
  if (clock_.Now() - std::exchange(served_at_, clock_.Now()) > kLongestBetweenTurns) feed_.OnAway();
  // What has arrived is stored even if the connection has ended since.
  const Status collected = feed_.Collect();
  if (collected.ok()) RETURN_IF_ERROR(feed_.Request());
  // The items go first, or a feed that never pauses would keep new tags out.
  Instant due = items_.due();
  if (collected.ok() && due <= clock_.Now()) RETURN_IF_ERROR(items_.Step());
  if (collected.ok() && items_.complete() && memory_.position().unrecorded.open) {
    ASSIGN_OR_RETURN(const ServerFacts facts, server_.ReadFacts());
    gaps_.OnMonitoredAgain(facts.now_us);
  }
  ASSIGN_OR_RETURN(const bool stored, StoreNext());
  RETURN_IF_ERROR(collected);
  if (stored || due <= clock_.Now()) return clock_.Now();
  if (drained_ && backfill_.has_work()) {
    RETURN_IF_ERROR(backfill_.Step());
    return clock_.Now();
  }
  if (drained_ && reported_fine_) port_.ReportCaughtUp();

  const SubscriptionTerms& terms = memory_.subscription().terms;
  const Duration patience =
      terms.publishing_interval * (terms.keep_alive_count + 1) + options_.operation_timeout / 2;
  const Instant overdue_at = feed_.silent_since() + patience;
  if (clock_.Now() < overdue_at) return std::min({due, feed_.due(), overdue_at});
  // A dead link is just as silent, and is no reason to give up the subscription.
  RETURN_IF_ERROR(server_.ReadFacts().status());
  ++fruitless_recoveries_;
  return Fail(Code::kUnavailable, "the subscription has sent nothing for {}, not even a keep-alive",
              FormatSpan(Micros(patience)));
}

Result<bool> Subscriber::StoreNext() {
  if (phase_ != Phase::kReceiving) return false;
  ASSIGN_OR_RETURN(Feed::Next* const next, feed_.Peek());
  if (next == nullptr) return false;
  Notification& message = next->message;
  const Subscription& subscription = memory_.subscription();
  for (const Notification::Change& change : message.changes) {
    if (change.handle < subscription.first_handle || change.handle >= subscription.next_handle) {
      // Its values are of nodes that we know nothing about.
      RETURN_IF_ERROR(Abandon(Unrecorded::kSubscriptionDead));
      return true;
    }
    RETURN_IF_ERROR(dictionary_.Learn(change.sample));
  }
  gaps_.BeginMessage(message);
  std::vector<TagSample> samples;
  samples.reserve(message.changes.size());
  for (Notification::Change& change : message.changes) {
    const std::optional<std::size_t> slot = items_.SlotOf(change.handle);
    if (!slot || !gaps_.Admit(*slot, change.sample)) continue;
    items_.OnStatus(*slot, change.sample.status);
    samples.push_back({*slot, std::move(change.sample)});
  }
  gaps_.EndMessage(message, next->republished);
  drained_ = !message.more && !next->republished;
  if (!next->republished) {
    fruitless_recoveries_ = 0;
    backoff_.Reset();
    if (items_.complete() && !std::exchange(reported_fine_, true))
      port_.Fine(fmt::format("subscribed to {} at {}", Counted(std::ssize(*options_.tags), "tag"),
                             options_.endpoint));
  }
  const bool is_numbered = message.news != Notification::News::kKeepAlive;
  feed_.Pass();
  // Even with no value to store, the position must be on disk before the acknowledgement.
  samples.empty() && is_numbered ? store_.SyncMemory() : store_.Offer(samples);
  backfill_.OnStored();
  return true;
}

// The server queues the values meanwhile, for as long as the subscription is kept alive.
Result<Instant> Subscriber::WaitForRoom() {
  // An operator's pause is reported by itself.
  if (port_.vacancy() != relay::Vacancy::kPaused) {
    reported_fine_ = false;
    port_.Trouble(
        Fail(Code::kResourceExhausted, "the log takes no more, so the server queues the values"));
  }
  if (clock_.Now() < renew_at_) return renew_at_;
  const SubscriptionTerms& terms = memory_.subscription().terms;
  renew_at_ =
      clock_.Now() + std::min<Duration>(terms.publishing_interval * terms.lifetime_count / 3, 3s);
  RETURN_IF_ERROR(RenewTerms());
  return renew_at_;
}

void Subscriber::OnFailure(const Status& cause) {
  reported_fine_ = false;
  if (cause.code() == Code::kNotFound && phase_ == Phase::kReceiving) {
    ++fruitless_recoveries_;
    phase_ = Phase::kTakingBack;
    return port_.Trouble(Fail(Code::kUnavailable, "{}", Message(cause)));
  }
  port_.Trouble(cause);
  retry_at_ = clock_.Now() + backoff_.Next();
  // A refusal is tried again in the same session. Some servers would need a new one each time.
  if (phase_ == Phase::kSubscribing && !IsLinkFailure(cause)) return;
  server_.Disconnect();
  phase_ = Phase::kResting;
}

// A server that cannot send a message again loses nothing to a clean stop this way.
Instant Subscriber::Finish() {
  bool more = !intake_.settled();
  if (!more && phase_ == Phase::kReceiving && port_.vacancy() == relay::Vacancy::kSome) {
    feed_.Collect().IgnoreError();
    more = feed_.holds_message() && StoreNext().value_or(false);
  }
  if (!more && gaps_.due() != kNever) {
    gaps_.Record();
    more = true;
  }
  intake_.Step();
  if (more && intake_.obstacle().ok() && clock_.Now() < give_up_at_)
    return clock_.Now() + kLookWhileStopping;
  server_.Disconnect();
  phase_ = Phase::kStopped;
  return kNever;
}

}  // namespace forebay::opcua
