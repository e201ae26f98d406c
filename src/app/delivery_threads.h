// From the log to the table of one source or route, with a thread for each stream.
#pragma once

#include <list>

#include "base/worker.h"
#include "relay/delivery/catalog.h"
#include "relay/delivery/drainer.h"

namespace forebay::app {

// Its methods are for any thread.
class DeliveryThreads {
 public:
  // `throttle` may be null, and must outlive it.
  DeliveryThreads(const relay::Context& context, const config::Source& source,
                  const std::filesystem::path& log_folder, relay::Throttle* throttle);

  // Delivery waits until `may_begin` returns true, but for a few seconds at most.
  void Start(const std::function<bool()>& may_begin);
  void Wake();
  // Sends nothing more.
  void Stop();
  // After Stop: true once all that was sent is accounted for.
  bool WaitUntil(Instant deadline);
  // Ends its threads. Call it before destroying one that was started.
  void Join();

  const std::string& source() const { return source_; }

 private:
  struct Stream {
    Signal wake;
    Latch stopped;
    std::unique_ptr<relay::RowEncoder> encoder;
    std::unique_ptr<relay::Sink> sink;
    std::optional<relay::Drainer> drainer;
    std::optional<Worker> worker;
  };

  Instant Step(Stream& stream);

  const std::string source_;
  std::atomic<bool> stopping_ = false;
  std::list<Stream> streams_;
  std::unique_ptr<relay::Catalog> catalog_;  // it wakes the streams, and so goes first
};

}  // namespace forebay::app
