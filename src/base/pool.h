// A few threads that take turns at many state machines, so that threads do not grow with the
// config.
#pragma once

#include <condition_variable>
#include <functional>
#include <set>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"

namespace forebay {

class Task;

// It starts its threads as they are needed, and must outlive its tasks.
class Pool {
 public:
  // `name` is for its threads; at most 15 characters.
  Pool(const char* name, std::size_t most_threads) : name_(name), most_threads_(most_threads) {}
  ~Pool();

 private:
  friend class Task;

  void Schedule(Task& task, Instant at) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Has a thread look at what is due.
  void Summon() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Serve();

  const char* const name_;
  const std::size_t most_threads_;
  Mutex mutex_;
  std::condition_variable_any work_changed_;
  std::condition_variable_any step_ended_;
  std::set<std::pair<Instant, Task*>> due_ ABSL_GUARDED_BY(mutex_);
  std::size_t idle_threads_ ABSL_GUARDED_BY(mutex_) = 0;
  // Some idle thread wakes by itself at this instant.
  Instant watched_until_ ABSL_GUARDED_BY(mutex_) = kNever;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

// Calls `step` after each Wake, and when the instant that it last returned has come. Two steps of
// one task never overlap. A step that waits holds one of the pool's threads meanwhile.
class Task {
 public:
  // The first step follows the first Wake.
  Task(Pool& pool, std::function<Instant()> step) : pool_(pool), step_(std::move(step)) {}
  Task(const Task&) = delete;
  ~Task() { End(); }

  // For any thread. It never waits.
  void Wake();
  // Waits for the current step. None follows, though Wake may still be called.
  void End();

 private:
  friend class Pool;

  Pool& pool_;
  const std::function<Instant()> step_;
  // The pool's lock guards these.
  Instant due_at_ = kNever;
  bool running_ = false;
  bool ended_ = false;
};

}  // namespace forebay
