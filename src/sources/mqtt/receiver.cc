#include "sources/mqtt/receiver.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "base/time_text.h"
#include "sources/kind.h"
#include "sources/mqtt/memo_topics.h"

namespace forebay::mqtt {
namespace {

constexpr Duration kOverdueAfter = 5s;
// A broker does not say how much it has queued, so this much silence stands for the end of it.
constexpr Duration kSilenceAfterBacklog = 1s;
// A broker that cannot keep up drops messages all the time.
constexpr Duration kBetweenRecordsOfSkips = 10s;

Nodes::Options NodeOptions(const relay::Context& context, const Options& options) {
  return {options.topics,
          static_cast<std::size_t>(
              std::min<std::int64_t>(4 << 20, context.space.options().max_size / 64)),
          options.request_rebirth ? std::optional(options.rebirth_interval) : std::nullopt};
}

}  // namespace

Receiver::Receiver(const relay::Context& context, const config::Source& source,
                   MessageStore::Wait wait)
    : context_(context),
      part_(relay::SourcePart(source.name)),
      address_(source.as<Options>().address()),
      version_(source.as<Options>().version),
      memos_(storage::Memos::Of(kSubscriptionsTopic, source.name)),
      store_(context, sources::OriginOf(source, "0"), NodeOptions(context, source.as<Options>()),
             std::move(wait)) {}

Status Receiver::Load(Subscriptions::Wanted wanted) {
  RETURN_IF_ERROR(memos_.ForEach(context_.log.reader(), [this](storage::Memo memo) {
    stored_memory_ = std::move(memo.value);
  }));
  subscriptions_.emplace(std::move(wanted), context_.clock, stored_memory_);
  return store_.Load();
}

Status Receiver::CheckRoom() const {
  const relay::Room room = context_.space.RoomFor(part_.source);
  return room == relay::Room::kFull || room == relay::Room::kPaused ? Paused(room) : Ok();
}

Status Receiver::Run(Client& client, const std::function<Result<bool>()>& is_done) {
  Status status = Begin(client);
  while (status.ok() && CheckRoom().ok()) {
    Client::Inbox inbox = client.Read(kReadPatience);
    if (inbox.ended.ok() && inbox.drained && inbox.answers.empty() &&
        !subscriptions_->all_answered() && Now() > asked_at_ + kAnswerTimeout)
      inbox.ended = Fail(Code::kDeadlineExceeded, "the broker does not answer a subscription");
    status = Take(inbox, client);
    if (!inbox.ended.ok()) return OnEnded(inbox.ended);
    const Result<bool> done = status.ok() ? is_done() : status;
    status = done.status();
    if (done.value_or(false)) break;
  }
  client.Close();
  subscriptions_->OnLeft();
  status.Update(CheckRoom());
  status.Update(StoreTheRest());
  return status;
}

Status Receiver::Begin(Client& client) {
  const Welcome& welcome = client.welcome();
  requests_.clear();
  heard_at_ = asked_at_ = Now();
  store_.copies().OnConnected(welcome.session_present);
  RETURN_IF_ERROR(Record(subscriptions_->OnConnected(welcome.session_present)));
  if (welcome.keeps_session_for && !std::exchange(told_of_limit_, true))
    context_.health.Note(
        Level::kWarning, part_.name,
        fmt::format("the broker keeps messages for only {} while the relay is away",
                    FormatSpan(Micros(*welcome.keeps_session_for))));
  return Ask(client);
}

Status Receiver::Ask(Client& client) {
  const std::vector<Subscriptions::Request> requests = subscriptions_->TakeRequests();
  store_.copies().SetSubscriptionIds(subscriptions_->IdsInForce());
  if (Remember() && !requests.empty()) RETURN_IF_ERROR(context_.log.Commit());
  for (const Subscriptions::Request& request : requests) {
    const Subscription& subscription = request.subscription;
    requests_[request.subscribe ? client.Subscribe(subscription)
                                : client.Unsubscribe(subscription.filter)] = request;
    asked_at_ = Now();
  }
  return Ok();
}

Status Receiver::Take(Client::Inbox& inbox, Client& client) {
  const bool quiet = inbox.drained && inbox.messages.empty() && inbox.answers.empty();
  for (const auto& [id, code] : inbox.answers) {
    if (const auto request = requests_.extract(id))
      subscriptions_->OnAnswer(request.mapped(), code);
  }
  if (!inbox.answers.empty()) store_.copies().SetSubscriptionIds(subscriptions_->IdsInForce());
  std::vector<Client::Receipt> receipts;
  for (const MqttMessage& message : inbox.messages) {
    if (message.qos > 0) receipts.push_back({message.packet_id, message.qos});
  }
  // QoS 0 messages never come again, so they are stored even if the connection has ended.
  RETURN_IF_ERROR(Store(inbox.messages));
  if (!inbox.ended.ok()) return Ok();
  // This is the one place where a message is acknowledged.
  client.Acknowledge(receipts);
  if (inbox.ping_answered) store_.copies().OnPingAnswered();
  if (store_.copies().OnAcknowledged() && client.Ping()) store_.copies().OnPinged();

  if (!inbox.answers.empty()) RETURN_IF_ERROR(Ask(client));
  if (!quiet) heard_at_ = Now();
  RETURN_IF_ERROR(Record(subscriptions_->OnRead(quiet && Now() >= asked_at_ + kReadPatience)));
  ReportProgress(inbox, client);
  if (quiet || Now() >= review_at_) {
    review_at_ = Now() + 1s;
    Remember();
    if (subscriptions_->is_settled()) store_.copies().ForgetRetained();
    ReportRivals();
  }
  return Ok();
}

// Returns once they are synced.
Status Receiver::Store(std::vector<MqttMessage>& messages) {
  const bool knew_of_qos_0 = subscriptions_->sends_qos_0();
  for (MqttMessage& message : messages) {
    if (message.topic.starts_with(kCertificatesRoot)) store_.nodes().OnCertificate(message);
    const bool wanted = subscriptions_->Admit(message);
    RETURN_IF_ERROR(store_.Add(std::move(message), wanted));
  }
  if (subscriptions_->sends_qos_0() != knew_of_qos_0) Remember();
  if (Now() >= record_skips_at_) RETURN_IF_ERROR(RecordSkippedIds());
  store_.nodes().Step();
  return store_.Sync();
}

Status Receiver::OnEnded(const Status& cause) {
  subscriptions_->OnDisconnected(cause.code() == Code::kAborted);
  if (store_.nodes().rebirths().OnDisconnected())
    context_.health.Note(
        Level::kWarning, part_.name,
        "the broker hangs up after each Sparkplug rebirth request, so none is sent "
        "for an hour; let this client publish to spBv1.0/+/NCMD/+");
  RETURN_IF_ERROR(StoreTheRest());
  return cause;
}

Status Receiver::StoreTheRest() {
  RETURN_IF_ERROR(RecordSkippedIds());
  store_.nodes().OnDisconnected();
  return store_.Sync();
}

bool Receiver::Remember() {
  std::string memory = subscriptions_->memory();
  // After a failure, the memory may have passed a loss that was never recorded.
  if (memory == stored_memory_ || store_.has_failed()) return false;
  context_.log.Stage([&](storage::Change& change) { change.Write(memos_.Put({0, memory})); });
  stored_memory_ = std::move(memory);
  return true;
}

Status Receiver::Record(const std::optional<std::string>& loss) {
  if (!loss) return Ok();
  return store_.RecordLoss(*loss, {memos_.Put({0, stored_memory_ = subscriptions_->memory()})});
}

Status Receiver::RecordSkippedIds() {
  const std::int64_t skipped = store_.copies().TakeSkippedIds();
  // With MQTT 3.1.1, Mosquitto also numbers the second copies that it leaves out.
  if (skipped == 0 || (version_ == Version::k311 && subscriptions_->overlaps())) return Ok();
  record_skips_at_ = Now() + kBetweenRecordsOfSkips;
  return store_.RecordLoss(fmt::format(
      "the broker passed over {} before {}, so it seems to have dropped at least that many "
      "messages, as it does when its queue is full",
      Counted(skipped, "packet id"), FormatMicros(context_.clock.WallMicros())));
}

bool Receiver::has_read_backlog() const {
  return subscriptions_->all_answered() && Now() >= heard_at_ + kSilenceAfterBacklog;
}

void Receiver::ReportProgress(const Client::Inbox& inbox, const Client& client) {
  const bool overdue = inbox.drained && client.silence() > kOverdueAfter;
  const bool resumed = std::exchange(overdue_, overdue) || store_.TakeWasPaused();
  if (overdue)
    return context_.health.Trouble(
        part_, Fail(Code::kDeadlineExceeded, "the broker at {} does not answer", address_));
  if (subscriptions_->is_moving() || !subscriptions_->all_answered()) return;
  if (has_read_backlog())
    context_.shared.Count(part_.source, [](relay::SourceCounters& counters) {
      counters.has_read_initial_backlog = true;
    });
  if (!resumed && inbox.answers.empty()) return;
  const Status refusals = subscriptions_->Refusals();
  if (!refusals.ok()) return context_.health.Trouble(part_, refusals);
  context_.health.Fine(
      part_, fmt::format("subscribed at {} as {}", address_, subscriptions_->client_id()));
}

void Receiver::ReportRivals() {
  const Part rivals = relay::SourcePart(part_.source, "client id of ");
  if (subscriptions_->being_evicted()) {
    context_.health.Trouble(
        rivals, Fail(Code::kFailedPrecondition,
                     "the broker keeps ending the connection, as it does when another client has "
                     "the id {}. If a box was cloned from this one, give each its own client_id",
                     subscriptions_->client_id()));
  } else if (context_.health.state(rivals) != State::kOk) {
    context_.health.Fine(rivals);
  }
}

}  // namespace forebay::mqtt
