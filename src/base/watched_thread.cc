#include "base/watched_thread.h"

#include <set>

#include "base/mutex.h"
#include "base/worker.h"

namespace forebay {
namespace {

struct Registry {
  Mutex mutex;
  std::set<const WatchedThread*> threads ABSL_GUARDED_BY(mutex);
};

// Never destroyed, so that it outlives every thread.
Registry& AllThreads() {
  static auto* const all = new Registry;
  return *all;
}

}  // namespace

WatchedThread::WatchedThread(const char* name) : name_(name) {
  NameThisThread(name);
  Registry& all = AllThreads();
  const MutexLock lock(all.mutex);
  all.threads.insert(this);
}

WatchedThread::~WatchedThread() {
  Registry& all = AllThreads();
  const MutexLock lock(all.mutex);
  all.threads.erase(this);
}

std::vector<std::string> WatchedThread::Overdue(Duration patience) {
  Registry& all = AllThreads();
  const MutexLock lock(all.mutex);
  std::vector<std::string> names;
  for (const WatchedThread* watched : all.threads) {
    if (watched->due_.load() < Now() - patience) names.emplace_back(watched->name_);
  }
  return names;
}

}  // namespace forebay
