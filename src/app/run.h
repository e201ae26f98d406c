// A relay's whole life: locking its folder, starting, reloading, salvaging and stopping.
#pragma once

#include <functional>

#include "config/config.h"

namespace forebay::app {

struct RunOptions {
  // Each gives a config with the sources of that push, or with none its own. The first reads the
  // config file again, at each SIGHUP. The second starts from the config that runs.
  using Read = std::function<Result<config::Config>(const std::optional<config::Push>&)>;
  Read read_config;
  Read config_with_push;
  // Called once the first config has started, and after each reload that is not refused. It
  // fails if it could not keep a copy of that config.
  std::function<Status(bool in_full)> on_config_runs;
  Duration stop_timeout{};  // the longest wait for acks when stopping
  // If set, the relay stops once all that its sources held at the start is acknowledged and
  // checkpointed, and any other end is a failure. It is told how many events are left.
  std::function<void(std::int64_t)> on_catching_up;
  // Why the relay starts on another config than that of its file, if it does.
  std::string refusal;
};

// Runs until SIGTERM or SIGINT. No other thread may have been started.
Status RunRelay(const config::Config& config, const RunOptions& options);
// After RunRelay has failed to start: true if one of those signals has come.
bool StopIsPending();

}  // namespace forebay::app
