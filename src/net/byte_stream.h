// A client's byte transport, driven by the one thread that owns it.
#pragma once

#include <memory>
#include <string>

#include "base/clock.h"
#include "base/status.h"
#include "net/route.h"

namespace forebay::net {

struct Endpoint {
  std::string host;
  int port = 0;
  bool tls = true;  // checks the certificate against `host`
  Route route;
  // With these, each Write is one binary message of a WebSocket.
  std::string websocket_path;
  std::string websocket_protocol;
  // Set if `host` is only the way to a service of another name, as a private endpoint or a gateway
  // is. The certificate may then have either name.
  std::string service_name;
};

class ByteStream {
 public:
  // Behind a proxy, it is the proxy's name that is looked up.
  enum class Stage { kLookingUp, kConnecting, kHandshaking, kUpgrading, kReady };

  virtual ~ByteStream() = default;

  virtual Stage stage() const = 0;

  // Queues `bytes`; they go out during Exchange.
  virtual void Write(std::string_view bytes) = 0;

  // Connects, writes and reads until something has happened, Wake is called or `deadline` comes.
  // Returns what was read, possibly nothing, valid until the next call. A failure is final, and
  // Unavailable unless a certificate or a proxy needs a person.
  virtual Result<std::string_view> Exchange(Instant deadline) = 0;

  // For any thread.
  virtual void Wake() = 0;
};

// Does not wait: connecting happens during Exchange.
Result<std::unique_ptr<ByteStream>> Dial(const Endpoint& endpoint);

// Connects and hangs up. Gives the stage that it reached, and the failure there.
std::pair<ByteStream::Stage, Status> Probe(const Endpoint& endpoint, Duration timeout);

// Of a valid http:// or https:// address.
Endpoint EndpointOf(const std::string& url, const Route& route);

}  // namespace forebay::net
