#include "sources/queue/source.h"

#include <atomic>
#include <thread>

#include "base/watched_thread.h"
#include "relay/intake/queue_intake.h"
#include "sources/queue/client.h"

namespace forebay::queue {
namespace {

constexpr Duration kLastCalls = 4s;

class QueueSource final : public relay::Source {
 public:
  QueueSource(const relay::Port& port, const config::Source& source)
      : client_(source.as<Options>(), cut_.get_token()),
        intake_(port.OpenQueueIntake(source.as<Options>(), client_)),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  ~QueueSource() override { cut_.request_stop(); }

  void Wake() override { client_.pool().Wake(); }
  void StopIntake() override { stopping_ = true; }

 private:
  void Run(const std::stop_token& stop) {
    WatchedThread watched("queue");
    const std::stop_callback on_stop(stop, [this] { Wake(); });
    while (!stop.stop_requested()) {
      watched.CheckIn();
      if (stopping_) intake_.StopReceiving();
      client_.pool().Run(intake_.Step());
    }
    intake_.Close();
    // Commits no longer wake this thread, so it polls.
    for (const Instant deadline = Now() + kLastCalls; !intake_.closed() && Now() < deadline;) {
      client_.pool().Run(std::min(intake_.Step(), Now() + 10ms));
    }
  }

  std::stop_source cut_;
  Client client_;
  relay::QueueIntake intake_;
  std::atomic<bool> stopping_ = false;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  return std::make_unique<QueueSource>(services.port, source);
}

}  // namespace forebay::queue
