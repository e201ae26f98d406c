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
  // `uplink` must outlive it.
  DeliveryThreads(const relay::Context& context, const config::Source& source,
                  const std::filesystem::path& log_folder, relay::Uplink& uplink);

  // Delivery waits until `may_begin` returns true, but for a few seconds at most.
  void Start(const std::function<bool()>& may_begin);
  void Wake();
  // Sends nothing more.
  void Stop();
  // After Stop: true once all that was sent is accounted for.
  bool WaitUntil(Instant deadline);
  // Ends its threads. Call it before destroying one that was started.
  void Join();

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

  std::atomic<bool> stopping_ = false;
  std::list<Stream> streams_;
  std::unique_ptr<relay::Catalog> catalog_;  // it wakes the streams, and so goes first
};

}  // namespace forebay::app
