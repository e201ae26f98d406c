// From the log to the tables of one source and its routes.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <list>
#include <memory>

#include "app/uplinks.h"
#include "base/pool.h"
#include "relay/delivery/catalog.h"

namespace forebay::app {

// Its methods are for any thread.
class Delivery {
 public:
  // `pool` and `uplinks` must outlive it.
  Delivery(const std::function<relay::Context()>& context, const config::Source& source,
           const std::filesystem::path& log_folder, Uplinks& uplinks, Pool& pool);
  ~Delivery();

  // Delivery waits until `may_begin` returns true, but for a few seconds at most.
  void Start(std::function<bool()> may_begin);
  void Wake();
  // Sends nothing more.
  void Stop();
  // After Stop: true once all that was sent is accounted for.
  bool WaitUntil(Instant deadline);
  // Waits for the steps that are under way. None follows.
  void Join();

 private:
  struct Stream;
  struct Strand;

  Instant Step(Strand& strand);

  std::function<bool()> may_begin_;
  Instant begin_by_;
  std::atomic<bool> started_ = false;
  std::atomic<bool> stopping_ = false;
  std::list<Strand> strands_;
  std::vector<std::unique_ptr<relay::Catalog>> catalogs_;  // they wake the strands, so go first
};

}  // namespace forebay::app
