#include "base/server_time.h"

#include "base/mutex.h"

namespace forebay {
namespace {

struct Latest {
  Mutex mutex;
  std::optional<ServerTime> time ABSL_GUARDED_BY(mutex);
};

// Never destroyed, so that it outlives every thread.
Latest& TheLatest() {
  static auto* const latest = new Latest;
  return *latest;
}

}  // namespace

void NoteServerDate(std::int64_t date_s, Instant asked_at) {
  Latest& latest = TheLatest();
  const MutexLock lock(latest.mutex);
  const Instant now = Now();
  // The header leaves out the fraction of its second.
  latest.time = {now, date_s * 1'000'000 + 500'000, now - asked_at + 500ms};
}

std::optional<ServerTime> LatestServerTime() {
  Latest& latest = TheLatest();
  const MutexLock lock(latest.mutex);
  return latest.time;
}

}  // namespace forebay
