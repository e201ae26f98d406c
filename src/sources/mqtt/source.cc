#include "sources/mqtt/source.h"

#include <algorithm>

#include "base/backoff.h"
#include "base/crypto.h"
#include "base/watched_thread.h"
#include "base/worker.h"
#include "sources/mqtt/receiver.h"

namespace forebay::mqtt {
namespace {

constexpr Duration kRetryRefusedAfter = 1min;
// A busy feed is never silent, so a move waits no longer than this to catch up before it switches.
constexpr Duration kLongestCatchUp = 10s;
constexpr int kTriesToEmptyASession = 5;

Subscriptions::Wanted WantedBy(const config::Source& source, const std::string& log_id) {
  const auto& options = source.as<Options>();
  const auto has_the_format = [](const config::Source* to) {
    return to->rows.typed() && to->rows.splitting.format->name == "sparkplug";
  };
  const auto is_for_sparkplug = [](const std::string& filter) {
    return filter.starts_with(kSparkplugRoot);
  };
  return {.filters = options.topics,
          // MQTT promises ids of only up to 23 letters and digits.
          .client_id = options.client_id.empty()
                           ? fmt::format("forebay{:016x}", Digest(log_id + source.name))
                           : options.client_id,
          .broker = options.address(),
          .certificates = std::ranges::any_of(DestinationsOf(source), has_the_format) ||
                          std::ranges::any_of(options.topics, is_for_sparkplug)};
}

// Connects again and again, under the client id whose session has the messages.
class MqttSource final : public relay::Source {
 public:
  MqttSource(const relay::Context& context, const config::Source& source)
      : context_(context),
        part_(relay::SourcePart(source.name)),
        options_(source.as<Options>()),
        receiver_(context, source, [this](Instant until) { return Wait(until); }),
        backoff_(200ms, 15s, context.seed) {}

  Status Start(Subscriptions::Wanted wanted) {
    // At a reload, the source that ran before may have left its last memos staged. The committer
    // reports a failure.
    context_.log.Commit().IgnoreError();
    RETURN_IF_ERROR(receiver_.Load(std::move(wanted)));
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
  Subscriptions& subscriptions() { return receiver_.subscriptions(); }

  void Run() {
    watched_.emplace("mqtt");
    while (!stop_.stop_requested()) {
      const Status outcome = Serve();
      receiver_.Remember();
      if (outcome.ok() || stop_.stop_requested()) continue;
      receiver_.ReportRivals();
      // An operator's pause is reported by itself.
      if (context_.space.RoomFor(part_.source) != relay::Room::kPaused)
        context_.health.Trouble(part_, outcome);
      for (const Instant until = Now() + backoff_.Next(); Now() < until && Wait(until);) {
      }
    }
    receiver_.store().Close();
    watched_.reset();
  }

  bool Wait(Instant until) {
    watched_->CheckIn(until);
    wake_.WaitUntil(until);
    return !stop_.stop_requested();
  }

  Result<std::unique_ptr<Client>> Connect(const std::string& client_id, bool persistent = true) {
    watched_->CheckIn(Now() + kAnswerTimeout);
    return Client::Connect(options_, {client_id, persistent}, stop_.get_token());
  }

  // One connection, from beginning to end.
  Status Serve() {
    RETURN_IF_ERROR(receiver_.CheckRoom());
    // The client id comes from the log's id, which a new log has yet to store. And a move must be
    // on disk before its new session exists.
    receiver_.Remember();
    RETURN_IF_ERROR(context_.log.Commit(storage::Sync::kYes));
    if (subscriptions().is_moving()) return Move();
    ASSIGN_OR_RETURN(const auto client, Connect(subscriptions().client_id()));
    return receiver_.Run(*client, [&]() -> Result<bool> {
      watched_->CheckIn();
      const Duration since_asking = Now() - receiver_.asked_at();
      if (since_asking >= 1s && !subscriptions().being_evicted()) backoff_.Reset();
      // Publishing fails only for a node whose name no topic may have.
      if (const auto request = receiver_.store().nodes().rebirths().TakeRequest())
        client->Publish(*request).IgnoreError();
      if (stop_.stop_requested()) return true;
      if (since_asking < kRetryRefusedAfter || subscriptions().Refusals().ok()) return false;
      // Some brokers apply new rights only to a new connection, but that would lose QoS 0 messages.
      if (!subscriptions().sends_qos_0()) return true;
      subscriptions().RetryRefused();
      RETURN_IF_ERROR(receiver_.Ask(*client));
      return false;
    });
  }

  // Moves to the session of a new client id. The old session is read until it has caught up, the
  // new one subscribes, and the old one then unsubscribes and is emptied. Any step can be repeated.
  Status Move() {
    const std::string old_id = subscriptions().client_id();
    if (context_.health.state(part_) == State::kOk)
      context_.health.Trouble(
          part_, Fail(Code::kUnavailable, "emptying the session of {}, before it connects as {}",
                      old_id, subscriptions().next_client_id()));
    if (subscriptions().old_session_has_rival())
      return OnOldSessionFailed(Fail(Code::kAborted, "another client seems to have that id"));
    const auto old = Connect(old_id);
    if (!old.ok()) return OnOldSessionFailed(old.status());
    const Instant switch_by = Now() + kLongestCatchUp;
    std::optional<Status> switched;
    bool emptied = false;
    const Status ended = receiver_.Run(**old, [&]() -> Result<bool> {
      watched_->CheckIn();
      if (stop_.stop_requested()) return true;
      if (switched) return emptied = receiver_.has_read_backlog();
      if (Now() < receiver_.heard_at() + kReadPatience && Now() < switch_by) return false;
      switched = Switch(**old);
      return !switched->ok();
    });
    RETURN_IF_ERROR(switched.value_or(Ok()));
    if (!emptied)
      return ended.ok() || !receiver_.CheckRoom().ok() ? ended : OnOldSessionFailed(ended);
    RETURN_IF_ERROR(FinishMove());
    // A session that is not persistent ends with its connection.
    if (const auto last = Connect(old_id, /*persistent=*/false); last.ok()) (*last)->Close();
    return Ok();
  }

  // Nothing is acknowledged in the new session, so the broker keeps whatever it sends there.
  Status Switch(Client& old) {
    ASSIGN_OR_RETURN(const auto next, Connect(subscriptions().next_client_id()));
    std::map<int, std::string> unanswered;
    for (const Subscription& subscription : subscriptions().InForce())
      unanswered[next->Subscribe(subscription)] = subscription.filter;
    for (const Instant deadline = Now() + kAnswerTimeout; !unanswered.empty();) {
      watched_->CheckIn();
      if (Now() > deadline || stop_.stop_requested())
        return Fail(Code::kDeadlineExceeded, "the broker does not answer a subscription");
      const Client::Inbox inbox = next->Read(kReadPatience);
      RETURN_IF_ERROR(inbox.ended);
      for (const auto& [id, code] : inbox.answers) {
        const auto filter = unanswered.extract(id);
        if (filter && code >= kFirstRefusal &&
            std::ranges::count(options_.topics, filter.mapped()) > 0)
          return ExplainGrant(filter.mapped(), code);
      }
    }
    subscriptions().Leave();
    RETURN_IF_ERROR(receiver_.Ask(old));
    next->Close();
    return Ok();
  }

  // The old id may be forbidden now, or in use by the box that this one was cloned from. Only a
  // failure that the new id does not share counts against it.
  Status OnOldSessionFailed(const Status& cause) {
    if (stop_.stop_requested()) return cause;
    ASSIGN_OR_RETURN(const auto next, Connect(subscriptions().next_client_id()));
    next->Close();
    if (++failed_moves_ < kTriesToEmptyASession && !subscriptions().old_session_has_rival())
      return cause;
    RETURN_IF_ERROR(receiver_.store().RecordLoss(fmt::format(
        "the session of the old client id {} could not be emptied ({}), so an unknown number of "
        "messages may be left in it, above all those published {}",
        subscriptions().client_id(), Message(cause), subscriptions().SinceLastRead())));
    return FinishMove();
  }

  Status FinishMove() {
    // Packet ids belong to their session.
    receiver_.store().copies().OnConnected(/*session_present=*/false);
    RETURN_IF_ERROR(receiver_.store().Sync());
    subscriptions().OnMoved();
    failed_moves_ = 0;
    receiver_.Remember();
    return context_.log.Commit(storage::Sync::kYes);
  }

  const relay::Context context_;
  const Part part_;
  const Options options_;
  Receiver receiver_;
  Backoff backoff_;
  int failed_moves_ = 0;

  Signal wake_;
  std::stop_source stop_;
  std::optional<WatchedThread> watched_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  auto started = std::make_unique<MqttSource>(services.context, source);
  RETURN_IF_ERROR(started->Start(WantedBy(source, services.context.log.id())));
  return started;
}

}  // namespace forebay::mqtt
