#include "base/worker.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "base/watched_thread.h"

namespace forebay {

void Signal::Notify() {
  {
    const MutexLock lock(mutex_);
    if (std::exchange(raised_, true)) return;
  }
  changed_.notify_all();
}

void Signal::WaitUntil(Instant deadline) {
  const MutexLock lock(mutex_);
  deadline = std::min(deadline, Now() + 1h);
  while (!raised_ && changed_.wait_until(mutex_, deadline) == std::cv_status::no_timeout) {
  }
  raised_ = false;
}

Worker::Worker(const char* name, Signal& wake, std::function<Instant()> step)
    : thread_([name, &wake, step = std::move(step)](const std::stop_token& stop) {
        WatchedThread watched(name);
        const std::stop_callback on_stop(stop, [&wake] { wake.Notify(); });
        while (!stop.stop_requested()) {
          watched.CheckIn();
          const Instant next = step();
          watched.CheckIn(next);
          wake.WaitUntil(next);
        }
      }) {}

void NameThisThread(const char* name) { pthread_setname_np(pthread_self(), name); }

}  // namespace forebay
