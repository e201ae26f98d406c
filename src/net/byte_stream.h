// A client's byte transport, driven by the one thread that owns it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "storage/status.h"

namespace forebay::net {

struct Endpoint {
  std::string host;
  int port = 0;
  bool tls = true;      // checks the certificate against `host`
  std::string ca_file;  // in place of the system's roots
};

class ByteStream {
 public:
  enum class Stage { kLookingUp, kConnecting, kHandshaking, kReady };

  virtual ~ByteStream() = default;

  virtual Stage stage() const = 0;

  // Queues `bytes`; they go out during Exchange.
  virtual void Write(std::string_view bytes) = 0;
  virtual std::size_t unwritten() const = 0;

  // Connects, writes and reads until something has happened, Wake is called or `deadline` comes.
  // Returns what was read, possibly nothing, valid until the next call. A failure is final:
  // Unauthenticated for a bad certificate, otherwise Unavailable.
  virtual Result<std::string_view> Exchange(Instant deadline) = 0;

  // For any thread.
  virtual void Wake() = 0;
};

// Does not wait: connecting happens during Exchange.
Result<std::unique_ptr<ByteStream>> Dial(const Endpoint& endpoint);

// Connects and hangs up. Gives the stage that it reached, and the failure there.
std::pair<ByteStream::Stage, Status> Probe(const Endpoint& endpoint, Duration timeout);

// Of a valid http:// or https:// address.
Endpoint EndpointOf(const std::string& url, const std::string& ca_file);

}  // namespace forebay::net
