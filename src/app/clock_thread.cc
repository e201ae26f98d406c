#include "app/clock_thread.h"

#include <ctime>

#include "base/crypto.h"
#include "base/files.h"
#include "net/http_client.h"

namespace forebay::app {
namespace {

Duration SinceBoot() {
  timespec time{};
  FOREBAY_CHECK(::clock_gettime(CLOCK_BOOTTIME, &time) == 0);
  return 1s * time.tv_sec + 1ns * time.tv_nsec;
}

}  // namespace

relay::TimeSources TimeSourcesOfThisMachine() {
  // Without the kernel's id, each start of the relay counts as a boot.
  return {ReadFile("/proc/sys/kernel/random/boot_id", 100).value_or(RandomUuid()), &SinceBoot,
          &LatestServerTime};
}

ClockThread::ClockThread(relay::Timekeeper& timekeeper, config::Target target, std::uint64_t seed)
    : timekeeper_(timekeeper),
      target_(std::move(target)),
      // Each attempt can cost a TLS handshake on a metered link.
      backoff_(2s, 1h, seed),
      worker_("clock", wake_, [this] { return Step(); }) {}

Instant ClockThread::Step() {
  timekeeper_.Step();
  if (!timekeeper_.in_doubt()) {
    backoff_.Reset();
    ask_at_ = {};
  } else if (Now() >= ask_at_) {
    // Any answer has the Date, which the client passes on.
    net::HttpClient({target_.route})
        .Send({"HEAD", target_.workspace_url + "/"}, stop_.get_token())
        .IgnoreError();
    timekeeper_.Step();
    ask_at_ = Now() + backoff_.Next();
  }
  return Now() + 1s;
}

}  // namespace forebay::app
