#include "sources/eventhubs/source.h"

#include <algorithm>
#include <thread>

#include "amqp/message.h"
#include "base/mutex.h"
#include "base/watched_thread.h"
#include "base/worker.h"
#include "relay/intake/hub_intake.h"
#include "relay/intake/read_pacer.h"
#include "sources/eventhubs/client.h"
#include "sources/eventhubs/fingerprint.h"

namespace forebay::eventhubs {
namespace {

constexpr const char* kManagementCalls = "management calls of ";

// One connection, as HubIntake sees it.
class Session final : public relay::HubLink {
 public:
  Session(net::ByteStream& stream, const Options& options, relay::HubIntake& intake, Caller& caller,
          std::function<void()> on_described)
      : options_(options),
        intake_(intake),
        on_described_(std::move(on_described)),
        pacer_(options),
        client_(stream, options, caller) {}

  Status Pump(Instant deadline) {
    RETURN_IF_ERROR(client_.Pump(deadline));
    const Instant now = Now();
    if (const Duration pause = pacer_.PauseAfterRead(now); pause > 0s)
      std::this_thread::sleep_until(std::min(deadline, now + pause));
    return Ok();
  }

  Instant silent_since() const { return client_.silent_since(); }

  void Describe(const std::vector<std::string>& partitions) override {
    client_.Describe(
        [partitions](const std::string& id) { return std::ranges::count(partitions, id) > 0; },
        [this](const relay::HubFacts& facts) {
          on_described_();
          intake_.OnDescribed(facts);
        },
        intake_.TimeToFind());
  }

  void Attach(const std::string& partition, storage::Sequence after,
              std::optional<std::int64_t> epoch) override {
    const auto receiver = receivers_[partition] = std::make_shared<Receiver>();
    const std::string address = ReaderAddress(options_, partition);
    client_.Authorize(address, [=, this, wanted = std::weak_ptr(receiver)] {
      if (const auto still = wanted.lock()) Open(*still, partition, address, after, epoch);
    });
  }

  void Detach(const std::string& partition) override { receivers_.erase(partition); }

  void Grant(const std::string& partition, std::int64_t events) override {
    Receiver& receiver = *receivers_.at(partition);
    if (receiver.link) {
      receiver.link->Grant(events);
    } else {
      receiver.early_credit += events;
    }
  }

 private:
  struct Receiver {
    std::unique_ptr<amqp::Link> link;  // once its token is accepted
    std::int64_t early_credit = 0;
  };

  void Open(Receiver& receiver, const std::string& partition, const std::string& address,
            storage::Sequence after, std::optional<std::int64_t> epoch) {
    relay::PartitionReader* reader = &intake_.reader(partition);
    const auto end = [this, reader, partition](const Status& cause) {
      Detach(partition);
      reader->OnDetached(cause);
    };
    const auto on_message = [this, reader, end](std::string_view message) {
      pacer_.OnEvent(message.size());
      const auto annotation = amqp::FindAnnotation(message, amqp::kSequenceNumber);
      const storage::Sequence sequence = annotation ? annotation->Integer().value_or(-1) : -1;
      if (sequence >= 0 && sequence <= storage::kLastPossible) {
        reader->OnEvent(sequence, message);
      } else {
        end(Fail(Code::kInternal, "the event after sequence {} has no sequence number",
                 reader->position()));
      }
    };
    receiver.link = client_.Open(
        {.address = address,
         .selector = Selector(after),
         .epoch = epoch,
         .on_attached = [reader] { reader->OnAttached(); },
         .on_progress = [reader] { reader->OnProgress(); },
         .on_message = on_message,
         .on_closed = [this, end](const amqp::Error& error) { end(client_.Explain(error)); }});
    receiver.link->Grant(receiver.early_credit);
  }

  const Options& options_;
  relay::HubIntake& intake_;
  const std::function<void()> on_described_;
  relay::ReadPacer pacer_;
  Client client_;
  std::map<std::string, std::shared_ptr<Receiver>> receivers_;
};

Options WithFingerprint(Options options) {
  options.fingerprint = &Fingerprint;
  return options;
}

class HubSource final : public relay::Source {
 public:
  HubSource(const sources::Services& services, const config::Source& source)
      : port_(services.port),
        options_(WithFingerprint(source.as<Options>())),
        silence_(port_.WatchForSilence("the hub has not answered", waiting_since_)),
        intake_(port_.OpenHubIntake(options_)),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  void Wake() override {
    wake_.Notify();
    const MutexLock lock(mutex_);
    if (stream_) stream_->Wake();
  }

  void StopIntake() override { thread_.request_stop(); }

 private:
  void Run(const std::stop_token& stop) {
    WatchedThread watched("eventhubs");
    Caller caller{Credential(options_, stop)};
    caller.on_throttled = [this](const Status& cause) { port_.Trouble(cause, kManagementCalls); };
    const std::stop_callback on_stop(stop, [this] { Wake(); });
    while (!stop.stop_requested()) {
      const Status ended = Connect(stop, caller, watched);
      const Instant retry_at = intake_.OnDisconnected(stop.stop_requested() ? Ok() : ended);
      while (Now() < retry_at && !stop.stop_requested()) {
        wake_.WaitUntil(std::min(retry_at, Step(watched)));
      }
    }
    intake_.Close();
  }

  Status Connect(const std::stop_token& stop, Caller& caller, WatchedThread& watched) {
    ASSIGN_OR_RETURN(const std::shared_ptr<net::ByteStream> stream,
                     net::Dial(EndpointOf(options_)));
    SetStream(stream);
    Session session(*stream, options_, intake_, caller,
                    [this] { port_.Recovered(kManagementCalls); });
    intake_.OnConnected(session);
    Status status;
    while (status.ok() && !stop.stop_requested()) {
      // A turn lasts a second at most, unless it has to wait for a token.
      waiting_since_ = std::min(session.silent_since(), Now());
      status = session.Pump(Step(watched));
    }
    waiting_since_ = kNever;
    SetStream(nullptr);
    return status;
  }

  // Waits are kept short, or a quiet hub would look like a stuck thread.
  Instant Step(WatchedThread& watched) {
    watched.CheckIn();
    return std::min(intake_.Step(), Now() + 1s);
  }

  void SetStream(std::shared_ptr<net::ByteStream> stream) {
    const MutexLock lock(mutex_);
    stream_ = std::move(stream);
  }

  const relay::Port port_;
  const Options options_;
  std::atomic<Instant> waiting_since_ = kNever;
  const Health::Watch silence_;
  relay::HubIntake intake_;

  Signal wake_;
  Mutex mutex_;
  std::shared_ptr<net::ByteStream> stream_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  return std::make_unique<HubSource>(services, source);
}

}  // namespace forebay::eventhubs
