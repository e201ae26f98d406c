#include "sources/mqtt/client/source.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/crypto.h"
#include "base/watched_thread.h"
#include "sources/mqtt/client/network.h"
#include "sources/mqtt/client/subscriber.h"
#include "sources/mqtt/messages/event.h"

namespace forebay::mqtt {
namespace {

Subscriptions::Wanted WantedBy(const config::Source& source, const std::string& log_id) {
  const auto& options = source.as<Options>();
  const auto has_the_format = [](const config::Source* to) {
    return to->rows.typed() && to->rows.splitting.format->name == "sparkplug";
  };
  const auto is_for_sparkplug = [](const std::string& filter) {
    return filter.starts_with(kSparkplugRoot);
  };
  return {.filters = options.logging.topics,
          // MQTT promises ids of only up to 23 letters and digits.
          .client_id = options.client_id.empty()
                           ? fmt::format("forebay{:016x}", Digest(log_id + source.name))
                           : options.client_id,
          .broker = options.address(),
          .certificates = std::ranges::any_of(DestinationsOf(source), has_the_format) ||
                          std::ranges::any_of(options.logging.topics, is_for_sparkplug)};
}

// Gives a Subscriber its thread and the real network.
class MqttSource final : public relay::Source {
 public:
  MqttSource(const relay::Port& port, const Options& options, std::unique_ptr<Network> network)
      : network_(std::move(network)),
        subscriber_(port, options, *network_, [run_id = RandomUuid()](const MqttMessage& message) {
          return Encode(run_id, message);
        }) {}
  ~MqttSource() override { StopIntake(); }

  Status Start(Subscriptions::Wanted wanted) {
    RETURN_IF_ERROR(subscriber_.Load(std::move(wanted)));
    thread_ = std::jthread([this] { Run(); });
    return Ok();
  }

  void Wake() override { network_->Wake(); }
  void StopIntake() override {
    stopping_ = true;
    network_->Wake();
  }

 private:
  void Run() {
    WatchedThread watched("mqtt");
    while (true) {
      if (stopping_) subscriber_.Stop();
      const Instant next = subscriber_.Step();
      if (subscriber_.stopped()) return;
      watched.CheckIn(next);
      network_->Wait(next);
    }
  }

  const std::unique_ptr<Network> network_;
  Subscriber subscriber_;
  std::atomic<bool> stopping_ = false;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  const auto& options = source.as<Options>();
  ASSIGN_OR_RETURN(auto network, Network::Open(options));
  auto started = std::make_unique<MqttSource>(services.port, options, std::move(network));
  RETURN_IF_ERROR(started->Start(WantedBy(source, services.port.log_id())));
  return started;
}

bool Continues(const config::Source& source, const relay::SourceState& state) {
  bool same = false;
  const Status read =
      state.Open(Subscriptions::kStateTopic).ForEach([&](const storage::Memo& memo) {
        same = Subscriptions(WantedBy(source, ""), SystemClock(), memo.value).WantsAllItHad();
      });
  return read.ok() && same;
}

}  // namespace forebay::mqtt
