// Shows whether the process's threads are still making progress.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/clock.h"

namespace forebay {

// Made by the thread that it watches, which it also names: at most 15 characters.
class WatchedThread {
 public:
  explicit WatchedThread(const char* name);
  WatchedThread(const WatchedThread&) = delete;
  ~WatchedThread();

  // Records that the thread is alive, and that it will check in again by about `by`.
  void CheckIn(Instant by = Now()) { due_ = by; }

  // The names of the threads that are later than `patience`. For any thread.
  static std::vector<std::string> Overdue(Duration patience);

 private:
  const char* const name_;
  std::atomic<Instant> due_{Now()};
};

}  // namespace forebay
