// What a server asks of its process.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstddef>

#include "base/status.h"

namespace forebay::net {

// `wanted`, or fewer if the log would otherwise run short of descriptors.
inline std::size_t MostConnections(std::size_t wanted) {
  rlimit files{};
  FOREBAY_CHECK(::getrlimit(RLIMIT_NOFILE, &files) == 0);
  return std::min<std::size_t>(wanted, files.rlim_cur / 2);
}

// A write to a peer that has gone then fails, and does not end the process.
inline void BlockSigpipeOnThisThread() {
  sigset_t signals{};
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace forebay::net
