#include "sources/files/io_thread.h"

#include <deque>

#include "base/worker.h"

namespace forebay::files {

struct IoThread::Shared {
  void Serve() {
    NameThisThread("files-io");
    while (true) {
      const bool is_last_round = closing;
      while (std::function<void()> job = Take()) {
        job();
        job = nullptr;  // this may close a file
        ++finished;
        progress.Notify();
      }
      if (is_last_round) return ended.Set();
      work.WaitUntil(kNever);
    }
  }

  std::function<void()> Take() {
    const MutexLock lock(mutex);
    if (jobs.empty()) return nullptr;
    std::function<void()> job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }

  // Returns what `finished` will be when the job is done.
  std::int64_t Add(std::function<void()> job) {
    std::int64_t number = 0;
    {
      const MutexLock lock(mutex);
      jobs.push_back(std::move(job));
      number = ++added;
    }
    work.Notify();
    return number;
  }

  Mutex mutex;
  // At most one call, and a closing for each open file.
  std::deque<std::function<void()>> jobs ABSL_GUARDED_BY(mutex);
  std::int64_t added ABSL_GUARDED_BY(mutex) = 0;
  std::atomic<std::int64_t> finished = 0;
  std::atomic<bool> given_up = false;
  std::atomic<bool> closing = false;
  Signal work;
  Signal progress;
  Latch ended;
};

IoThread::IoThread(std::function<bool(Duration)> keep_waiting)
    : keep_waiting_(std::move(keep_waiting)),
      shared_(std::make_shared<Shared>()),
      thread_([shared = shared_] { shared->Serve(); }) {}

IoThread::~IoThread() {
  shared_->closing = true;
  shared_->work.Notify();
  if (shared_->ended.WaitUntil(Now() + 1s)) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void IoThread::Post(std::function<void()> job) { shared_->Add(std::move(job)); }

void IoThread::GiveUp() {
  shared_->given_up = true;
  shared_->progress.Notify();
}

Status IoThread::Run(std::function<void()> job) {
  const Instant began = Now();
  waiting_since_ = began;
  std::optional<std::int64_t> number;
  if (!shared_->given_up) number = shared_->Add(std::move(job));
  while (number && shared_->finished < *number && !shared_->given_up) {
    if (!keep_waiting_(Now() - began)) GiveUp();
    shared_->progress.WaitUntil(Now() + 1s);
  }
  waiting_since_ = kNever;
  if (number && shared_->finished >= *number) return Ok();
  return Fail(Code::kAborted, "it does not answer");
}

}  // namespace forebay::files
