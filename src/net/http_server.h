// An HTTP/1.1 server on one thread. No client can hold that thread, or more than its share of
// memory, by being slow or idle.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/status.h"
#include "net/http.h"

namespace forebay::net {

struct ServerOptions {
  std::string host = "127.0.0.1";  // an address, or localhost
  int port = 0;                    // 0 picks a free one
  std::string certificate_file;    // with key_file, turns TLS on
  std::string key_file;
  std::size_t max_body_bytes = std::size_t{32} << 20;  // past it, 413
  // Past this, a client that has gone quiet is dropped to make room. If none has, new ones wait.
  std::size_t max_connections = 128;
  // Past this, large uploads wait and finish one at a time. One that waits too long gets 503.
  std::size_t max_buffered_bytes = std::size_t{16} << 20;
  Duration quiet_timeout = 30s;  // within a request
  Duration idle_timeout = 5min;  // between requests
  bool count_traffic = false;    // under the hop of its address
};

// A response whose JSON body gives the reason.
HttpResponse Refusal(int status, std::string_view why, Headers headers = {});

// Sends the response. Call it once, from any thread, while the server exists.
using Respond = std::function<void(HttpResponse)>;

// They run on the server's thread and must not wait.
struct Handlers {
  std::function<void(HttpRequest, Respond)> on_request;
  // Sees the request before its body is read, and may refuse it.
  std::function<std::optional<HttpResponse>(const HttpRequest&)> screen =
      [](const HttpRequest& /*head*/) { return std::nullopt; };
  // Sees the status of every response, the server's own refusals too. `url` is empty if the request
  // was not valid.
  std::function<void(const std::string& url, int status)> on_response =
      [](const std::string& /*url*/, int /*status*/) {};
};

class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> Start(const ServerOptions& options, Handlers handlers);

  // Stops listening, and takes a moment to write the responses already given.
  virtual ~HttpServer() = default;
  virtual int port() const = 0;
  // For requests that begin from now on.
  virtual void SetMaxBodyBytes(std::size_t bytes) = 0;
  // Reads a certificate and key for new connections. A failure leaves the old ones.
  virtual Status ReloadCertificate(const std::string& certificate_file,
                                   const std::string& key_file) = 0;
};

}  // namespace forebay::net
