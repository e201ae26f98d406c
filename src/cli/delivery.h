// From the log to one source's table, on a thread of its own.
#pragma once

#include <mutex>

#include "base/worker.h"
#include "relay/catalog.h"
#include "relay/drainer.h"

namespace forebay::cli {

// Its methods are for any thread.
class Delivery {
 public:
  // `throttle` may be null, and must outlive it.
  Delivery(const relay::Context& context, const config::Source& source,
           const std::filesystem::path& log_folder, relay::Throttle* throttle);

  // It sends nothing before `may_begin` says so, or a few seconds have passed.
  void Start(std::function<bool()> may_begin);
  void Wake() { wake_.Notify(); }
  Result<std::vector<storage::Skip>> Drop(storage::LaneId lane, storage::Sequence through,
                                          const std::string& cause);
  // Sends nothing more. `stopped` is reached once all that was sent is accounted for.
  void Stop();
  Latch& stopped() { return stopped_; }
  // Ends its thread.
  void Join() { worker_.reset(); }

  const std::string& source() const { return source_; }

 private:
  const std::string source_;
  Signal wake_;
  Latch stopped_;
  const std::unique_ptr<relay::Catalog> catalog_;
  const std::unique_ptr<relay::RowEncoder> encoder_;
  const std::unique_ptr<relay::Sink> sink_;
  std::mutex turn_;  // guards drainer_, so that another thread gets it between two steps
  std::atomic<int> waiting_for_turn_ = 0;
  std::atomic<bool> stopping_ = false;
  relay::Drainer drainer_;
  std::optional<Worker> worker_;
};

}  // namespace forebay::cli
