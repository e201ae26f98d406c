#include "sources/mqtt/client/receiver.h"

#include <algorithm>

#include "base/text.h"
#include "base/time_text.h"

namespace forebay::mqtt {
namespace {

constexpr Duration kOverdueAfter = 5s;
// A broker does not say how much it has queued, so this much silence stands for the end of it.
constexpr Duration kSilenceAfterBacklog = 1s;
// A broker that cannot keep up drops messages all the time.
constexpr Duration kBetweenRecordsOfSkips = 10s;

Status Paused(relay::Vacancy vacancy) {
  return Fail(Code::kResourceExhausted,
              "paused while the log {}; the broker keeps QoS 1 messages up to its queue limit",
              vacancy == relay::Vacancy::kPaused ? "takes nothing from this source" : "is full");
}

}  // namespace

Receiver::Receiver(const relay::Port& port, relay::PullIntake& intake, const Options& options,
                   EncodeMessage encode)
    : port_(port),
      clock_(port.clock()),
      intake_(intake),
      address_(options.address()),
      version_(options.version),
      memos_(port.state().Open(Subscriptions::kStateTopic)),
      copies_(port.state(), port.clock()),
      store_(port, intake, options.logging, std::move(encode),
             [this] { return copies_.TakeMemos(); }) {}

Status Receiver::Load(Subscriptions::Wanted wanted) {
  RETURN_IF_ERROR(
      memos_.ForEach([this](storage::Memo memo) { stored_memory_ = std::move(memo.value); }));
  subscriptions_.emplace(std::move(wanted), clock_, stored_memory_);
  RETURN_IF_ERROR(copies_.Load());
  return store_.Load();
}

Status Receiver::CheckRoom() const {
  const relay::Vacancy vacancy = port_.vacancy();
  return vacancy == relay::Vacancy::kSome ? Ok() : Paused(vacancy);
}

void Receiver::OnConnected(const Client& client) {
  const Welcome& welcome = client.welcome();
  silence_ = Silence::kUntested;
  unsent_.clear();
  requests_.clear();
  heard_at_ = asked_at_ = clock_.Now();
  copies_.OnConnected(welcome.session_present);
  Record(subscriptions_->OnConnected(welcome.session_present));
  if (welcome.keeps_session_for && !std::exchange(told_of_limit_, true))
    port_.Warn(fmt::format("the broker keeps messages for only {} while the relay is away",
                           FormatSpan(Micros(*welcome.keeps_session_for))));
  Ask();
}

void Receiver::Ask() {
  std::ranges::move(subscriptions_->TakeRequests(), std::back_inserter(unsent_));
  copies_.SetSubscriptionIds(subscriptions_->IdsInForce());
  if (Remember() && !unsent_.empty()) intake_.RequireSync();
}

void Receiver::SendRequests(Client& client) {
  for (const Subscriptions::Request& request : std::exchange(unsent_, {})) {
    const Subscription& subscription = request.subscription;
    requests_[request.subscribe ? client.Subscribe(subscription)
                                : client.Unsubscribe(subscription.filter)] = request;
    asked_at_ = clock_.Now();
  }
}

Status Receiver::Read(Client& client) {
  FOREBAY_CHECK(intake_.settled());
  SendRequests(client);
  inbox_ = client.Read();
  read_at_ = clock_.Now();
  heard_ = !inbox_.empty();
  if (inbox_.ended.ok() && inbox_.drained && inbox_.answers.empty() &&
      !subscriptions_->all_answered() && read_at_ > asked_at_ + kAnswerTimeout)
    inbox_.ended = Fail(Code::kDeadlineExceeded, "the broker does not answer a subscription");
  for (const auto& [id, code] : inbox_.answers) {
    if (const auto request = requests_.extract(id))
      subscriptions_->OnAnswer(request.mapped(), code);
  }
  if (!inbox_.answers.empty()) copies_.SetSubscriptionIds(subscriptions_->IdsInForce());
  receipts_.clear();
  for (const MqttMessage& message : inbox_.messages) {
    if (message.qos > 0) receipts_.push_back({message.packet_id, message.qos});
  }
  // QoS 0 messages never come again, so they are stored even if the connection has ended.
  Store(std::exchange(inbox_.messages, {}));
  if (!inbox_.ended.ok()) OnEnded(inbox_.ended);
  return inbox_.ended;
}

void Receiver::Store(std::vector<MqttMessage> messages) {
  const bool knew_of_qos_0 = subscriptions_->sends_qos_0();
  for (MqttMessage& message : messages) {
    if (message.topic.starts_with(kCertificatesRoot)) store_.nodes().OnCertificate(message);
    const bool wanted = subscriptions_->Admit(message);
    if (message.too_large) store_.Flush();
    if (copies_.IsCopy(message) || !wanted || (message.retained && copies_.IsRetainedCopy(message)))
      continue;
    message.too_large ? intake_.OfferLoss(storage::SkipCause::kTooLarge, "", copies_.TakeMemos())
                      : store_.Add(std::move(message));
  }
  if (subscriptions_->sends_qos_0() != knew_of_qos_0) Remember();
  if (clock_.Now() >= record_skips_at_) RecordSkippedIds();
  store_.nodes().Step();
  store_.Flush();
}

bool Receiver::Release(Client& client) {
  FOREBAY_CHECK(intake_.settled());
  // This is the one place where a message is acknowledged.
  client.Acknowledge(std::exchange(receipts_, {}));
  if (inbox_.ping_answered) copies_.OnPingAnswered();
  if (copies_.OnAcknowledged() && client.Ping()) copies_.OnPinged();

  if (!inbox_.answers.empty()) Ask();
  if (inbox_.ping_answered && silence_ == Silence::kPinged) silence_ = Silence::kReal;
  if (heard_) {
    heard_at_ = clock_.Now();
    silence_ = Silence::kUntested;
  }
  const bool quiet = read_at_ >= std::max(heard_at_, asked_at_) + kReadPatience;
  Record(subscriptions_->OnRead(quiet));
  ReportProgress(client);
  if (quiet || clock_.Now() >= review_at_) {
    review_at_ = clock_.Now() + 1s;
    Remember();
    if (subscriptions_->is_settled()) copies_.ForgetRetained();
    ReportRivals();
  }
  return heard_;
}

void Receiver::OnLeft() {
  subscriptions_->OnLeft();
  StoreTheRest();
}

void Receiver::OnEnded(const Status& cause) {
  subscriptions_->OnDisconnected(cause.code() == Code::kAborted);
  if (store_.nodes().rebirths().OnDisconnected())
    port_.Warn(
        "the broker hangs up after each Sparkplug rebirth request, so none is sent "
        "for an hour; let this client publish to spBv1.0/+/NCMD/+");
  StoreTheRest();
}

void Receiver::StoreTheRest() {
  RecordSkippedIds();
  store_.nodes().OnDisconnected();
  store_.Flush();
}

// The intake keeps the order of offers, so the memory never passes a loss that is not recorded.
bool Receiver::Remember() {
  std::string memory = subscriptions_->memory();
  if (memory == stored_memory_) return false;
  intake_.Offer({}, {memos_.Put({0, memory})});
  stored_memory_ = std::move(memory);
  return true;
}

void Receiver::Record(const std::optional<std::string>& loss) {
  if (loss) store_.RecordLoss(*loss, {memos_.Put({0, stored_memory_ = subscriptions_->memory()})});
}

void Receiver::RecordSkippedIds() {
  const std::int64_t skipped = copies_.TakeSkippedIds();
  // With MQTT 3.1.1, Mosquitto also numbers the second copies that it leaves out.
  if (skipped == 0 || (version_ == Version::k311 && subscriptions_->overlaps())) return;
  record_skips_at_ = clock_.Now() + kBetweenRecordsOfSkips;
  store_.RecordLoss(fmt::format(
      "the broker passed over {} before {}, so it seems to have dropped at least that many "
      "messages, as it does when its queue is full",
      Counted(skipped, "packet id"), FormatMicros(clock_.WallMicros())));
}

bool Receiver::has_read_backlog() const {
  return subscriptions_->all_answered() && read_at_ >= heard_at_ + kSilenceAfterBacklog;
}

// A slow or dead link is silent too. But the answer to a ping comes behind any message that our
// last acknowledgements have let the broker send.
bool Receiver::AwaitEmptySession(Client& client) {
  if (!has_read_backlog()) return false;
  if (silence_ == Silence::kUntested && client.Ping()) silence_ = Silence::kPinged;
  return silence_ == Silence::kReal;
}

void Receiver::ReportObstacle() {
  if (intake_.obstacle().code() != Code::kResourceExhausted) return;
  obstructed_ = true;
  port_.Trouble(Paused(port_.vacancy()));
}

void Receiver::ReportProgress(const Client& client) {
  const bool overdue = inbox_.drained && client.silence() > kOverdueAfter;
  const bool resumed = std::exchange(overdue_, overdue) || std::exchange(obstructed_, false);
  if (overdue)
    return port_.Trouble(
        Fail(Code::kDeadlineExceeded, "the broker at {} does not answer", address_));
  if (subscriptions_->is_moving() || !subscriptions_->all_answered()) return;
  if (has_read_backlog()) port_.ReportCaughtUp();
  if (!resumed && inbox_.answers.empty()) return;
  const Status refusals = subscriptions_->Refusals();
  if (!refusals.ok()) return port_.Trouble(refusals);
  port_.Fine(fmt::format("subscribed at {} as {}", address_, subscriptions_->client_id()));
}

void Receiver::ReportRivals() {
  constexpr const char* kJob = "client id of ";
  if (!subscriptions_->being_evicted()) return port_.Recovered(kJob);
  port_.Trouble(Fail(Code::kFailedPrecondition,
                     "the broker keeps ending the connection, as it does when another client has "
                     "the id {}. If a box was cloned from this one, give each its own client_id",
                     subscriptions_->client_id()),
                kJob);
}

}  // namespace forebay::mqtt
