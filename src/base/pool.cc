#include "base/pool.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "base/watched_thread.h"

namespace forebay {

Pool::~Pool() {
  const MutexLock lock(mutex_);
  FOREBAY_CHECK(due_.empty());
  stopping_ = true;
  work_changed_.notify_all();
}

// A running task only notes the instant, and joins the queue when its step ends.
void Pool::Schedule(Task& task, Instant at) {
  if (task.ended_ || at >= task.due_at_) return;
  if (!task.running_) {
    due_.erase({task.due_at_, &task});
    due_.emplace(at, &task);
  }
  task.due_at_ = at;
}

void Pool::Summon() {
  if (idle_threads_ > 0) return work_changed_.notify_one();
  if (threads_.size() == most_threads_) return;
  ++idle_threads_;
  threads_.emplace_back([this] { Serve(); });
}

void Pool::Serve() {
  WatchedThread watched(name_);
  const MutexLock lock(mutex_);
  while (!stopping_) {
    const Instant now = Now();
    if (due_.empty() || due_.begin()->first > now) {
      const Instant until = std::min(due_.empty() ? kNever : due_.begin()->first, now + 1h);
      watched.CheckIn(until);
      watched_until_ = std::min(watched_until_, until);
      work_changed_.wait_until(mutex_, until);
      if (watched_until_ == until) watched_until_ = kNever;
      continue;
    }
    Task& task = *due_.extract(due_.begin()).value().second;
    task.due_at_ = kNever;
    task.running_ = true;
    --idle_threads_;
    // The step may be long, so another thread must see to the next task.
    if (!due_.empty() && due_.begin()->first < watched_until_) Summon();
    watched.CheckIn(now);
    mutex_.unlock();
    const Instant next = task.step_();
    mutex_.lock();
    ++idle_threads_;
    task.running_ = false;
    // A task that is always due goes behind the others.
    const Instant at = std::max(std::min(next, std::exchange(task.due_at_, kNever)), Now());
    Schedule(task, at);
    if (task.ended_) step_ended_.notify_all();
  }
}

void Task::Wake() {
  const MutexLock lock(pool_.mutex_);
  const Instant now = Now();
  if (ended_ || due_at_ <= now) return;
  pool_.Schedule(*this, now);
  if (!running_) pool_.Summon();
}

void Task::End() {
  const MutexLock lock(pool_.mutex_);
  ended_ = true;
  pool_.due_.erase({due_at_, this});
  while (running_) pool_.step_ended_.wait(pool_.mutex_);
}

}  // namespace forebay
