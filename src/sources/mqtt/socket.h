// The bytes to and from a broker, over TCP or TLS with an optional client certificate. For one
// thread.
#pragma once

#include <memory>
#include <stop_token>
#include <string_view>

#include "base/clock.h"
#include "base/status.h"
#include "sources/mqtt/options.h"

namespace forebay::mqtt {

constexpr Duration kLookForStopEvery = 100ms;

class Socket {
 public:
  // Gives up at the deadline, or when a stop is requested.
  static Result<std::unique_ptr<Socket>> Open(const Options& options, Instant deadline,
                                              const std::stop_token& stop);
  virtual ~Socket() = default;

  // Sends what it can without waiting, and the rest during Read, which also reports any failure.
  virtual void Write(std::string_view bytes) = 0;
  // Returns the next bytes, which are valid until the next call; none if `deadline` comes first. A
  // failure is final, and its message is only the cause.
  virtual Result<std::string_view> Read(Instant deadline) = 0;
  // Sends the rest, and discards what comes until the broker hangs up. Closing a socket that has
  // unread bytes resets it, and the broker may then drop what it was sent.
  virtual void Finish(Instant deadline) = 0;
};

}  // namespace forebay::mqtt
