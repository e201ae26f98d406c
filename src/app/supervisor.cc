#include "app/supervisor.h"

#include <systemd/sd-daemon.h>

#include "base/messages.h"
#include "base/text.h"
#include "base/watched_thread.h"

namespace forebay::app {

Supervisor::Supervisor() {
  std::uint64_t micros = 0;
  if (sd_watchdog_enabled(0, &micros) <= 0) return;
  const Duration period = std::chrono::microseconds(micros);
  stuck_after_ = 2 * period;
  worker_.emplace("watchdog", wake_, [this, period] { return Feed(period); });
}

void Supervisor::Tell(const std::string& state) { sd_notify(0, state.c_str()); }

Status Supervisor::Alive() const {
  const std::vector<std::string> stuck = WatchedThread::Overdue(stuck_after_);
  return stuck.empty() ? Ok() : Fail(Code::kInternal, "stuck threads: {}", Join(stuck, ", "));
}

Instant Supervisor::Feed(Duration period) {
  const Status alive = Alive();
  if (alive.ok()) Tell("WATCHDOG=1");
  if (!std::exchange(reported_, !alive.ok()) && !alive.ok()) {
    WriteMessage(Level::kError, "relay", "stuck", Message(alive));
  }
  return Now() + period / 4;
}

}  // namespace forebay::app
