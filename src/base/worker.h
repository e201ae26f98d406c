#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

#include "base/clock.h"
#include "base/mutex.h"

namespace forebay {

// Wakes a waiting thread. A Notify with nobody waiting ends the next wait at once.
class Signal {
 public:
  void Notify();
  void WaitUntil(Instant deadline);

 private:
  Mutex mutex_;
  std::condition_variable_any changed_;
  bool raised_ ABSL_GUARDED_BY(mutex_) = false;
};

// Something that happens once, which one other thread may wait for.
class Latch {
 public:
  void Set() {
    set_ = true;
    signal_.Notify();
  }
  bool is_set() const { return set_; }
  bool WaitUntil(Instant deadline) {
    if (!set_) signal_.WaitUntil(deadline);
    return set_;
  }

 private:
  std::atomic<bool> set_ = false;
  Signal signal_;
};

// A thread that calls `step` again when the instant it returned has come or `wake` is notified.
// The destructor waits for the current step.
class Worker {
 public:
  Worker(const char* name, Signal& wake, std::function<Instant()> step);

 private:
  std::jthread thread_;
};

// The name shows in top and in debuggers; at most 15 characters.
void NameThisThread(const char* name);

}  // namespace forebay
