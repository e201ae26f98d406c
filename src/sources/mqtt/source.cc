#include "sources/mqtt/source.h"

#include <algorithm>
#include <span>

#include "base/backoff.h"
#include "base/crypto.h"
#include "base/time_text.h"
#include "base/watched_thread.h"
#include "base/worker.h"
#include "relay/intake/push_intake.h"
#include "relay/space/space_manager.h"
#include "sources/mqtt/births.h"
#include "sources/mqtt/client.h"
#include "sources/mqtt/event.h"
#include "sources/mqtt/subscriptions.h"

namespace forebay::mqtt {
namespace {

constexpr Duration kReadPatience = 250ms;
constexpr Duration kAnswerTimeout = 1min;
constexpr Duration kLongestLastSync = 5s;
constexpr Duration kRetryRefusedAfter = 1min;

Status Paused(relay::Room room) {
  return Fail(Code::kResourceExhausted,
              "paused while the log {}; the broker keeps QoS 1 messages up to its queue limit",
              room == relay::Room::kPaused ? "takes nothing from this source" : "is full");
}

Births::Options BirthOptions(const relay::Context& context, const Options& options) {
  return {static_cast<std::size_t>(
              std::min<std::int64_t>(4 << 20, context.space.options().max_size / 64)),
          options.request_rebirth ? std::optional(options.rebirth_interval) : std::nullopt};
}

class MqttSource final : public relay::Source {
 public:
  MqttSource(const relay::Context& context, const config::Source& source)
      : context_(context),
        name_(source.name),
        part_(relay::SourcePart(source.name)),
        options_(source.as<Options>()),
        // MQTT promises ids of only up to 23 letters and digits.
        client_id_(options_.client_id.empty()
                       ? fmt::format("forebay{:016x}", Digest(context.log.id() + source.name))
                       : options_.client_id),
        memos_(Digest("subscriptions of " + source.name)),
        births_(source.name, context.clock, BirthOptions(context, options_)),
        intake_(context, sources::OriginOf(source, "0")),
        backoff_(200ms, 15s, context.seed) {}

  Status Start() {
    RETURN_IF_ERROR(memos_.ForEach(context_.log.reader(), [this](storage::Memo memo) {
      stored_memory_ = std::move(memo.value);
    }));
    RETURN_IF_ERROR(births_.Load(context_.log.reader()));
    subscriptions_.emplace(options_.topics, context_.clock, stored_memory_);
    thread_ = std::jthread([this] { Run(); });
    return Ok();
  }

  ~MqttSource() override { StopIntake(); }

  void Wake() override { wake_.Notify(); }
  void StopIntake() override {
    stop_.request_stop();
    wake_.Notify();
  }

 private:
  using Offer = std::function<void(relay::PushIntake::Done)>;

  void Run() {
    watched_.emplace("mqtt");
    while (!stop_.stop_requested()) {
      Report(Serve());
      Remember();
      for (const Instant until = Now() + backoff_.Next(); Now() < until && !stop_.stop_requested();)
        Wait(until);
    }
    intake_.Close();
    watched_.reset();
  }

  void Wait(Instant until) {
    watched_->CheckIn(until);
    wake_.WaitUntil(until);
  }

  void Report(const Status& outcome) {
    if (stop_.stop_requested()) return;
    const Part rivals = relay::SourcePart(name_, "client id of ");
    if (subscriptions_->being_evicted()) {
      context_.health.Trouble(
          rivals, Fail(Code::kFailedPrecondition,
                       "the broker keeps ending the connection, as it does when another client has "
                       "the id {}. If a box was cloned from this one, give each its own client_id",
                       client_id_));
    } else if (context_.health.state(rivals) != State::kOk) {
      context_.health.Fine(rivals);
    }
    if (!outcome.ok()) context_.health.Trouble(part_, outcome);
  }

  // Pings cannot be answered without reading messages, so a full log means leaving them to the
  // broker.
  Status CheckRoom() const {
    const relay::Room room = context_.space.RoomFor(name_);
    return room == relay::Room::kFull || room == relay::Room::kPaused ? Paused(room) : Ok();
  }

  // One connection, from beginning to end.
  Status Serve() {
    RETURN_IF_ERROR(CheckRoom());
    // The client id comes from the log's id, which a new log has yet to store.
    RETURN_IF_ERROR(context_.log.Commit(storage::Sync::kYes));
    ASSIGN_OR_RETURN(const auto client, Client::Connect(options_, {client_id_, /*persistent=*/true},
                                                        stop_.get_token()));
    RETURN_IF_ERROR(Subscribe(*client));
    while (!stop_.stop_requested() && CheckRoom().ok()) {
      watched_->CheckIn();
      Status ended = client->Flush();
      if (ended.ok()) {
        Client::Inbox inbox = client->Read(kReadPatience);
        // QoS 0 messages never come again, so they are stored even if the connection has ended.
        RETURN_IF_ERROR(Take(inbox, *client));
        ended = inbox.ended;
      }
      if (ended.ok() && !subscriptions_->all_answered() && Now() > asked_at_ + kAnswerTimeout)
        ended = Fail(Code::kDeadlineExceeded, "the broker does not answer a subscription");
      if (!ended.ok()) subscriptions_->OnDisconnected(ended.code() == Code::kAborted);
      RETURN_IF_ERROR(ended);
      if (Now() > asked_at_ + kRetryRefusedAfter && !subscriptions_->Refusals().ok()) break;
    }
    client->Close();
    subscriptions_->OnLeft();
    return CheckRoom();
  }

  Status Subscribe(Client& client) {
    const Subscriptions::Plan plan = subscriptions_->OnConnected(client.welcome().session_present);
    if (plan.loss) {
      const storage::Mutation memory = memos_.Put({0, stored_memory_ = subscriptions_->memory()});
      RETURN_IF_ERROR(Store([&](const auto& done) {
        intake_.OfferLoss(storage::SkipCause::kUnknownCount, *plan.loss, done, {memory});
      }));
    }
    if (Remember()) RETURN_IF_ERROR(context_.log.Commit());
    if (const auto limit = client.welcome().keeps_session_for;
        limit && !std::exchange(told_of_limit_, true))
      context_.health.Note(
          Level::kWarning, part_.name,
          fmt::format("the broker keeps messages for only {} while the relay is away",
                      FormatSpan(Micros(*limit))));
    requests_.clear();
    asked_at_ = Now();
    for (const Subscriptions::Request& request : plan.requests) {
      ASSIGN_OR_RETURN(const int id, request.subscribe
                                         ? client.Subscribe(request.filter, request.wants_retained)
                                         : client.Unsubscribe(request.filter));
      requests_[id] = request;
    }
    return Ok();
  }

  // Stages the subscriptions' memory, and returns true, if that has changed.
  bool Remember() {
    std::string memory = subscriptions_->memory();
    if (memory == stored_memory_) return false;
    context_.log.Stage([&](storage::Change& change) { change.Write(memos_.Put({0, memory})); });
    stored_memory_ = std::move(memory);
    return true;
  }

  Status Take(Client::Inbox& inbox, Client& client) {
    const bool quiet = inbox.drained && inbox.messages.empty() && inbox.answers.empty();
    for (const auto& [id, code] : inbox.answers) {
      const auto request = requests_.extract(id);
      if (request) subscriptions_->OnAnswer(request.mapped(), code);
      if (request && subscriptions_->all_answered()) OnSubscribed();
    }
    std::erase_if(inbox.messages,
                  [this](const MqttMessage& message) { return subscriptions_->IsRepeat(message); });
    for (std::span<MqttMessage> rest = inbox.messages; !rest.empty();) {
      ASSIGN_OR_RETURN(const std::size_t stored, StoreSome(rest, client));
      rest = rest.subspan(stored);
    }
    if (!inbox.ended.ok()) return Ok();
    const bool settled = quiet && Now() >= asked_at_ + kReadPatience;
    subscriptions_->OnRead(settled);
    // A broker does not say how much it has queued, so a second of silence stands for the end of
    // it.
    if (!quiet) heard_at_ = Now();
    if (settled && subscriptions_->all_answered() && Now() >= heard_at_ + 1s)
      context_.shared.Count(
          name_, [](relay::SourceCounters& counters) { counters.has_read_initial_backlog = true; });
    if (quiet || !inbox.answers.empty() || Now() >= review_at_) Review();
    return Ok();
  }

  void OnSubscribed() {
    const Status refusals = subscriptions_->Refusals();
    if (!refusals.ok()) return context_.health.Trouble(part_, refusals);
    context_.health.Fine(part_,
                         fmt::format("subscribed at {} as {}", options_.address(), client_id_));
  }

  void Review() {
    review_at_ = Now() + 1s;
    Remember();
    Report(Ok());
    if (Now() >= asked_at_ + 1s && !subscriptions_->being_evicted()) backoff_.Reset();
  }

  // Stores the first of `messages` as one block, and returns how many that was.
  Result<std::size_t> StoreSome(std::span<MqttMessage> messages, Client& client) {
    if (messages.front().too_large) {
      RETURN_IF_ERROR(Store([this](const auto& done) {
        intake_.OfferLoss(storage::SkipCause::kTooLarge, "", done);
      }));
      return 1;
    }
    constexpr std::size_t kEnoughBytes = 2 << 20;
    std::vector<std::string> events;
    for (std::size_t bytes = 0; events.size() < messages.size() &&
                                !messages[events.size()].too_large && bytes < kEnoughBytes;) {
      MqttMessage message = std::move(messages[events.size()]);
      births_.OnMessage(message);
      bytes += events.emplace_back(Encode(run_id_, message)).size();
    }
    const Births::News news = births_.TakeNews();
    RETURN_IF_ERROR(Store([&](const auto& done) {
      intake_.Offer(
          events.size(), [&](std::size_t index) { return events[index]; }, done, news.memos);
    }));
    context_.shared.Count(name_, [&](relay::SourceCounters& counters) {
      counters.unresolved_aliases += news.unresolved_aliases;
      counters.sequence_gaps += news.sequence_gaps;
    });
    if (news.out_of_room && !std::exchange(told_of_births_, true))
      context_.health.Note(
          Level::kWarning, part_.name,
          "there are more Sparkplug births than it may remember, so some aliases get no name");
    // One that is not sent is asked for again after its interval.
    for (const MqttMessage& request : news.rebirth_requests) client.Publish(request).IgnoreError();
    return events.size();
  }

  // Repeats the offer until it is synced. It fails only when the relay stops.
  Status Store(const Offer& offer) {
    for (Instant give_up_at = kNever, offer_at; Now() < give_up_at;
         Wait(std::min(Now() + 1s, offer_at > Now() ? offer_at : kNever))) {
      if (stop_.stop_requested()) give_up_at = std::min(give_up_at, Now() + kLongestLastSync);
      if (Now() >= offer_at) {
        offer_at = kNever;
        outcome_.reset();
        offer([this](const Status& outcome) { outcome_ = outcome; });
      }
      intake_.Step();
      if (!outcome_) continue;
      if (outcome_->ok()) {
        if (std::exchange(paused_, false) && subscriptions_->all_answered()) OnSubscribed();
        return Ok();
      }
      if (outcome_->code() == Code::kResourceExhausted && !std::exchange(paused_, true))
        context_.health.Trouble(part_, Paused(context_.space.RoomFor(name_)));
      if (stop_.stop_requested()) break;
      // One that is staged needs only a commit, and offering it again would store it twice.
      if (outcome_->code() == Code::kDeadlineExceeded && context_.log.Commit().ok()) return Ok();
      if (outcome_->code() != Code::kDeadlineExceeded)
        offer_at = std::min(offer_at, Now() + kReadPatience);
    }
    return Fail(Code::kAborted, "the relay is stopping");
  }

  const relay::Context context_;
  const std::string name_;
  const Part part_;
  const Options options_;
  const std::string client_id_;
  const std::string run_id_ = RandomUuid();
  const storage::Memos memos_;

  Births births_;
  std::optional<Subscriptions> subscriptions_;
  std::string stored_memory_;
  std::map<int, Subscriptions::Request> requests_;  // that await their answers
  Instant asked_at_;
  Instant review_at_;
  Instant heard_at_;
  bool told_of_limit_ = false;
  bool told_of_births_ = false;
  bool paused_ = false;            // with messages in hand that the log has no room for
  std::optional<Status> outcome_;  // of the last offer
  relay::PushIntake intake_;
  Backoff backoff_;

  Signal wake_;
  std::stop_source stop_;
  std::optional<WatchedThread> watched_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  auto started = std::make_unique<MqttSource>(services.context, source);
  RETURN_IF_ERROR(started->Start());
  return started;
}

}  // namespace forebay::mqtt
