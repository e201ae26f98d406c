#include "app/clock_thread.h"

#include "net/http_client.h"

namespace forebay::app {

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
    net::HttpClient({.route = target_.route, .tells_time = true})
        .Send({"HEAD", target_.workspace_url + "/"}, stop_.get_token())
        .IgnoreError();
    timekeeper_.Step();
    ask_at_ = Now() + backoff_.Next();
  }
  return Now() + 1s;
}

}  // namespace forebay::app
