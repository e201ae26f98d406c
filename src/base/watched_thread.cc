#include "base/watched_thread.h"

#include <mutex>
#include <set>

#include "base/worker.h"

namespace forebay {
namespace {

struct Register {
  std::mutex mutex;
  std::set<const WatchedThread*> threads;
};

// Never destroyed, so that it outlives every thread.
Register& AllThreads() {
  static auto* const all = new Register;
  return *all;
}

}  // namespace

WatchedThread::WatchedThread(const char* name) : name_(name) {
  NameThisThread(name);
  const std::scoped_lock lock(AllThreads().mutex);
  AllThreads().threads.insert(this);
}

WatchedThread::~WatchedThread() {
  const std::scoped_lock lock(AllThreads().mutex);
  AllThreads().threads.erase(this);
}

std::vector<std::string> WatchedThread::Overdue(Duration patience) {
  const std::scoped_lock lock(AllThreads().mutex);
  std::vector<std::string> names;
  for (const WatchedThread* watched : AllThreads().threads) {
    if (watched->due_.load() < Now() - patience) names.emplace_back(watched->name_);
  }
  return names;
}

}  // namespace forebay
