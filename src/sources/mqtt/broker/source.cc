#include "sources/mqtt/broker/source.h"

#include <thread>

#include "base/crypto.h"
#include "base/watched_thread.h"
#include "net/serving.h"
#include "sources/mqtt/broker/broker.h"
#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/broker/network.h"
#include "sources/mqtt/messages/event.h"

namespace forebay::mqtt::broker {
namespace {

constexpr Duration kLongestLastSync = 2s;
constexpr Duration kLongestGoodbye = 200ms;
// Commits no longer wake a source that is being destroyed.
constexpr Duration kLookWhileStopping = 10ms;

class Listener final : public sources::Listener {
 public:
  Listener(const config::Source& source, std::unique_ptr<Network> network)
      : name_(source.name), has_tls_(HasTls(source)), network_(std::move(network)) {}

  ~Listener() override {
    if (!broker_) return;
    broker_->SayGoodbye();
    for (const Instant deadline = Now() + kLongestGoodbye;
         network_->has_connections() && Now() < deadline;)
      network_->Serve(*broker_, deadline);
  }

  // The broker's state is stored under the source's name.
  bool Suits(const config::Source& source) const override {
    return source.name == name_ && HasTls(source) == has_tls_;
  }
  void Expect(const std::vector<const config::Source*>& /*sources*/) override {}
  Status ReloadCertificate(const config::Source& source) override {
    return network_->ReloadCertificates(source.as<Options>());
  }

  Status Configure(const relay::Port& port, const Options& options) {
    if (broker_) return broker_->Configure(options);
    auto broker = std::make_unique<Broker>(
        port,
        [run_id = RandomUuid()](const MqttMessage& message) { return Encode(run_id, message); },
        net::MostConnections(kMostConnections));
    RETURN_IF_ERROR(broker->Configure(options));
    broker_ = std::move(broker);
    return Ok();
  }

  Broker& broker() { return *broker_; }
  Network& network() { return *network_; }

 private:
  static bool HasTls(const config::Source& source) {
    return !source.as<Options>().certificate_file.empty();
  }

  const std::string name_;
  const bool has_tls_;
  std::unique_ptr<Broker> broker_;
  const std::unique_ptr<Network> network_;
};

class BrokerSource final : public relay::Source {
 public:
  explicit BrokerSource(Listener& listener)
      : broker_(listener.broker()), network_(listener.network()) {}
  ~BrokerSource() override {
    end_by_ = Now() + kLongestLastSync;
    StopIntake();
  }

  void Wake() override { network_.Wake(); }
  void StopIntake() override {
    stopping_ = true;
    network_.Wake();
  }

 private:
  void Run() {
    WatchedThread watched("mqtt broker");
    net::BlockSigpipeOnThisThread();
    while (true) {
      if (stopping_) broker_.StopReading();
      const Instant next = broker_.Step();
      const Instant end_by = end_by_;
      if (end_by != kNever && (broker_.is_idle() || Now() > end_by)) return;
      watched.CheckIn(next);
      network_.Serve(broker_, end_by == kNever ? next : Now() + kLookWhileStopping);
    }
  }

  Broker& broker_;
  Network& network_;
  std::atomic<bool> stopping_ = false;
  std::atomic<Instant> end_by_ = kNever;
  std::jthread thread_{[this] { Run(); }};
};

}  // namespace

Result<std::unique_ptr<sources::Listener>> OpenListener(const config::Source& source) {
  ASSIGN_OR_RETURN(auto network, Network::Open(source.as<Options>()));
  return std::make_unique<Listener>(source, std::move(network));
}

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  auto& listener = dynamic_cast<Listener&>(*services.listener);
  RETURN_IF_ERROR(listener.Configure(services.port, source.as<Options>()));
  // Clients push, so there is nothing to fetch.
  services.port.ReportCaughtUp();
  return std::make_unique<BrokerSource>(listener);
}

bool Continues(const config::Source& source, const relay::SourceState& state) {
  return Exchange::WasAt(source.as<Options>().address(), state);
}

}  // namespace forebay::mqtt::broker
