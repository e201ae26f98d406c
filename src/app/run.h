// A relay's whole life: locking its folder, starting, reloading, salvaging and stopping.
#pragma once

#include <functional>

#include "config/config.h"

namespace forebay::app {

// Runs until SIGTERM or SIGINT, then waits up to `stop_timeout` for acks. On SIGHUP it calls
// `read_config` for new credentials. No other thread may have been started.
Status RunRelay(const config::Config& config,
                const std::function<Result<config::Config>()>& read_config, Duration stop_timeout);

}  // namespace forebay::app
