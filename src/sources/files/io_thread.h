// A thread for calls that may never return. Nothing can interrupt such a call, so its caller walks
// away from it instead.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "base/clock.h"
#include "base/status.h"

namespace forebay::files {

class IoThread {
 public:
  // `keep_waiting` is asked whenever a call has to wait, and then every second, on the caller's
  // thread. It is given how long the call has taken.
  explicit IoThread(std::function<bool(Duration)> keep_waiting);
  IoThread(const IoThread&) = delete;
  // If a call is stuck, the thread is left to end by itself.
  ~IoThread();

  // `job` returns a Status or a Result, and must own all that it uses. Once one call has been given
  // up, all fail with Aborted.
  template <typename Job>
  auto Call(Job job) -> decltype(job()) {
    const auto outcome = std::make_shared<std::optional<decltype(job())>>();
    RETURN_IF_ERROR(Run([outcome, job = std::move(job)] { outcome->emplace(job()); }));
    return std::move(**outcome);
  }
  // Does not wait.
  void Post(std::function<void()> job);

  // These two are for any thread.
  void GiveUp();
  // kNever between calls.
  const std::atomic<Instant>& waiting_since() const { return waiting_since_; }

 private:
  struct Shared;

  Status Run(std::function<void()> job);

  const std::function<bool(Duration)> keep_waiting_;
  const std::shared_ptr<Shared> shared_;
  std::atomic<Instant> waiting_since_ = kNever;
  std::thread thread_;
};

}  // namespace forebay::files
