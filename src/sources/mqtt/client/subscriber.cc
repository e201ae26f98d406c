#include "sources/mqtt/client/subscriber.h"

#include <algorithm>

namespace forebay::mqtt {
namespace {

constexpr Duration kRetryRefusedAfter = 1min;
// A busy feed is never silent, so a move waits no longer than this to catch up before it switches.
constexpr Duration kLongestCatchUp = 10s;
constexpr int kTriesToEmptyASession = 5;
constexpr Duration kLongestLastSync = 5s;
// Commits no longer wake a source that is being destroyed.
constexpr Duration kLookWhileStopping = 20ms;

Status Stopping() { return Fail(Code::kAborted, "the relay is stopping"); }

}  // namespace

Subscriber::Subscriber(const relay::Port& port, Options options, Dialer& dialer,
                       EncodeMessage encode)
    : port_(port),
      clock_(port.clock()),
      options_(std::move(options)),
      dialer_(dialer),
      intake_(port.OpenPullIntake()),
      receiver_(port, intake_, options_, std::move(encode)),
      backoff_(200ms, 15s, port.seed()) {}

void Subscriber::Stop() { give_up_at_ = std::min(give_up_at_, clock_.Now() + kLongestLastSync); }

Instant Subscriber::Step() {
  std::erase_if(closing_, [](const auto& client) { return client->AwaitClosed(); });
  if (!intake_.settled()) intake_.Step();
  const Instant due = intake_.settled() ? Advance() : clock_.Now();
  const Instant offer_at = phase_ == Phase::kStopped ? kNever : intake_.Step();
  Instant next = due;
  if (!intake_.settled() && phase_ != Phase::kStopped) {
    next = offer_at;
    receiver_.ReportObstacle();
    if (stopping() && (!intake_.obstacle().ok() || clock_.Now() >= give_up_at_)) GiveUp();
  }
  if (stopping()) return std::min(next, clock_.Now() + kLookWhileStopping);
  return closing_.empty() ? next : std::min(next, clock_.Now() + kReadPatience);
}

Instant Subscriber::Advance() {
  switch (phase_) {
    case Phase::kResting:
      return Rest();
    case Phase::kConnecting:
      return AwaitWelcome();
    case Phase::kReading:
      return Read();
    case Phase::kReleasing:
      Release();
      return clock_.Now();
    case Phase::kSwitching:
      return AwaitSwitch();
    case Phase::kStopped:
      break;
  }
  return kNever;
}

Instant Subscriber::Rest() {
  if (stopping()) {
    phase_ = Phase::kStopped;
    return kNever;
  }
  if (clock_.Now() < retry_at_) return retry_at_;
  if (const Status room = receiver_.CheckRoom(); !room.ok()) {
    EndAttempt(room);
    return retry_at_;
  }
  // The client id comes from the log's id, which a new log has yet to store. And a move must be on
  // disk before its new session exists.
  receiver_.Remember();
  intake_.RequireSync();
  subscriptions().is_moving() ? BeginMove() : Connect(Errand::kReceive);
  return clock_.Now();
}

void Subscriber::Connect(Errand errand) {
  errand_ = errand;
  phase_ = Phase::kConnecting;
}

Instant Subscriber::AwaitWelcome() {
  // An earlier connection of the session may still be carrying acknowledgements.
  if (!dialed_ && closing_.empty() && !stopping()) {
    const bool is_new = errand_ == Errand::kSwitch || errand_ == Errand::kProbe;
    const Client::Session session = {errand_ == Errand::kPurge ? move_.old_id
                                     : is_new                  ? subscriptions().next_client_id()
                                                               : subscriptions().client_id(),
                                     // A session that is not persistent ends with its connection.
                                     errand_ != Errand::kPurge};
    dialed_ = std::make_unique<Client>(options_, session, dialer_, clock_);
  }
  std::optional<Status> outcome = dialed_ ? dialed_->AwaitWelcome() : std::nullopt;
  if (!outcome && stopping()) outcome = Stopping();
  if (!outcome) return clock_.Now() + kReadPatience;
  if (!outcome->ok()) dialed_.reset();
  OnConnected(*outcome);
  return clock_.Now();
}

void Subscriber::OnConnected(const Status& outcome) {
  switch (errand_) {
    case Errand::kReceive:
      if (!outcome.ok())
        return subscriptions().is_moving() ? OnOldSessionFailed(outcome) : EndAttempt(outcome);
      client_ = std::move(dialed_);
      move_.deadline = clock_.Now() + kLongestCatchUp;
      phase_ = Phase::kReading;
      return receiver_.OnConnected(*client_);
    case Errand::kSwitch:
      if (!outcome.ok()) return OnSwitched(outcome);
      for (const Subscription& subscription : subscriptions().InForce())
        move_.unanswered[dialed_->Subscribe(subscription)] = subscription.filter;
      move_.deadline = clock_.Now() + kAnswerTimeout;
      phase_ = Phase::kSwitching;
      return;
    case Errand::kProbe:
      HangUp(dialed_);
      return outcome.ok() ? OnOnlyOldSessionFailed() : EndAttempt(outcome);
    case Errand::kPurge:
      HangUp(dialed_);
      return EndAttempt(Ok());
  }
}

void Subscriber::HangUp(std::unique_ptr<Client>& client) {
  if (!client) return;
  client->Close();
  closing_.push_back(std::move(client));
}

Instant Subscriber::Read() {
  if (!receiver_.CheckRoom().ok()) {
    Leave();
  } else if (const Status ended = receiver_.Read(*client_); !ended.ok()) {
    client_.reset();
    OnConnectionOver(ended);
  } else {
    phase_ = Phase::kReleasing;
    intake_.Step();
    if (intake_.settled()) return Release();
  }
  return clock_.Now();
}

Instant Subscriber::Release() {
  const bool heard = receiver_.Release(*client_);
  phase_ = Phase::kReading;
  subscriptions().is_moving() ? ReviewMove() : Review();
  return clock_.Now() + (heard || phase_ != Phase::kReading ? 0s : kReadPatience);
}

void Subscriber::Review() {
  const Duration since_asking = clock_.Now() - receiver_.asked_at();
  if (since_asking >= 1s && !subscriptions().being_evicted()) backoff_.Reset();
  // Publishing fails only for a node whose name no topic may have.
  if (const auto request = receiver_.store().nodes().rebirths().TakeRequest())
    client_->Publish(*request).IgnoreError();
  if (stopping()) return Leave();
  if (since_asking < kRetryRefusedAfter || subscriptions().Refusals().ok()) return;
  // Some brokers apply new rights only to a new connection, but that would lose QoS 0 messages.
  if (!subscriptions().sends_qos_0()) return Leave();
  subscriptions().RetryRefused();
  receiver_.Ask();
}

void Subscriber::Leave() {
  HangUp(client_);
  receiver_.OnLeft();
  OnConnectionOver(receiver_.CheckRoom());
}

void Subscriber::OnConnectionOver(const Status& cause) {
  if (!subscriptions().is_moving()) return EndAttempt(cause);
  if (move_.switched && !move_.switched->ok()) return EndAttempt(*move_.switched);
  if (move_.emptied) {
    FinishMove();
    return Connect(Errand::kPurge);
  }
  cause.ok() || !receiver_.CheckRoom().ok() ? EndAttempt(cause) : OnOldSessionFailed(cause);
}

void Subscriber::EndAttempt(const Status& outcome) {
  receiver_.Remember();
  phase_ = Phase::kResting;
  if (outcome.ok() || stopping()) return;
  receiver_.ReportRivals();
  // An operator's pause is reported by itself.
  if (port_.vacancy() != relay::Vacancy::kPaused) port_.Trouble(outcome);
  retry_at_ = clock_.Now() + backoff_.Next();
}

// What the log has not taken is not acknowledged, so the broker keeps it.
void Subscriber::GiveUp() {
  HangUp(client_);
  dialed_.reset();
  phase_ = Phase::kStopped;
}

// The old session is read until it has caught up, the new one subscribes, and the old one then
// unsubscribes and is emptied. Any step can be repeated.
void Subscriber::BeginMove() {
  move_ = {.old_id = subscriptions().client_id()};
  if (port_.is_fine())
    port_.Trouble(Fail(Code::kUnavailable, "emptying the session of {}, before it connects as {}",
                       move_.old_id, subscriptions().next_client_id()));
  if (subscriptions().old_session_has_rival())
    return OnOldSessionFailed(Fail(Code::kAborted, "another client seems to have that id"));
  Connect(Errand::kReceive);
}

void Subscriber::ReviewMove() {
  if (stopping()) return Leave();
  if (move_.switched) {
    move_.emptied = receiver_.AwaitEmptySession(*client_);
    if (move_.emptied) Leave();
  } else if (clock_.Now() >= std::min(receiver_.heard_at() + kReadPatience, move_.deadline)) {
    Connect(Errand::kSwitch);
  }
}

// Nothing is acknowledged in the new session, so the broker keeps whatever it sends there.
Instant Subscriber::AwaitSwitch() {
  const Client::Inbox inbox = dialed_->Read();
  Status status = inbox.ended;
  for (const auto& [id, code] : inbox.answers) {
    const auto filter = move_.unanswered.extract(id);
    if (filter && code >= kFirstRefusal &&
        std::ranges::count(options_.logging.topics, filter.mapped()) > 0)
      status.Update(ExplainGrant(filter.mapped(), code));
  }
  if (status.ok() && !move_.unanswered.empty()) {
    if (clock_.Now() <= move_.deadline && !stopping())
      return clock_.Now() + (inbox.empty() ? kReadPatience : 0s);
    status = Fail(Code::kDeadlineExceeded, "the broker does not answer a subscription");
  }
  HangUp(dialed_);
  OnSwitched(status);
  return clock_.Now();
}

void Subscriber::OnSwitched(const Status& outcome) {
  move_.switched = outcome;
  if (!outcome.ok()) return Leave();
  subscriptions().Leave();
  receiver_.Ask();
  phase_ = Phase::kReading;
}

// The old id may be forbidden now, or in use by the box that this one was cloned from. Only a
// failure that the new id does not share counts against it.
void Subscriber::OnOldSessionFailed(const Status& cause) {
  move_.old_session_failure = cause;
  stopping() ? EndAttempt(cause) : Connect(Errand::kProbe);
}

void Subscriber::OnOnlyOldSessionFailed() {
  if (++failed_moves_ < kTriesToEmptyASession && !subscriptions().old_session_has_rival())
    return EndAttempt(move_.old_session_failure);
  receiver_.store().RecordLoss(fmt::format(
      "the session of the old client id {} could not be emptied ({}), so an unknown number of "
      "messages may be left in it, above all those published {}",
      move_.old_id, Message(move_.old_session_failure), subscriptions().SinceLastRead()));
  FinishMove();
  EndAttempt(Ok());
}

void Subscriber::FinishMove() {
  // Packet ids belong to their session.
  receiver_.copies().OnConnected(/*session_present=*/false);
  receiver_.store().Flush();
  subscriptions().OnMoved();
  failed_moves_ = 0;
  receiver_.Remember();
  intake_.RequireSync();
}

}  // namespace forebay::mqtt
