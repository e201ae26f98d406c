// One serial port or gateway, with the thread that runs its bus and the pollers of all the sources
// that name it. Thread-safe.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "base/mutex.h"
#include "sources/modbus/network.h"
#include "sources/modbus/poller.h"

namespace forebay::modbus {

class Line {
 public:
  // The line that other sources already use for this endpoint, or else a new one.
  static Result<std::shared_ptr<Line>> For(const Endpoint& endpoint);

  Line(const Endpoint& endpoint, std::unique_ptr<Network> network,
       std::shared_ptr<LineMemory> memory);
  ~Line();

  // The poller runs until `stopping` is set and the line is woken, or until it is removed.
  // `stopping` must outlive it, and names it to Remove.
  void Add(const std::function<std::unique_ptr<Poller>(Bus&)>& make,
           const std::atomic<bool>& stopping);
  // Afterwards, all that the poller has read is staged.
  void Remove(const std::atomic<bool>& stopping);
  void Wake() { network_->Wake(); }

 private:
  struct User {
    std::unique_ptr<Poller> poller;
    const std::atomic<bool>* stopping;
  };

  void Run();
  Instant Step();

  const std::unique_ptr<Network> network_;
  const std::shared_ptr<LineMemory> memory_;
  Mutex mutex_;
  Bus bus_ ABSL_GUARDED_BY(mutex_);
  std::list<User> users_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> closing_ = false;
  std::jthread thread_;
};

}  // namespace forebay::modbus
