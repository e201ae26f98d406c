#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "base/clock.h"
#include "net/http.h"
#include "storage/status.h"

namespace forebay::net {

struct HttpOptions {
  std::string ca_file;  // in place of the system's roots
  Duration timeout = 30s;
};

// Makes one request at a time, on a connection that it keeps alive. It follows no redirect, and
// sends no header but Host, Content-Length and those given.
class HttpClient {
 public:
  explicit HttpClient(HttpOptions options = {});
  ~HttpClient();

  // Any answer is a success, whatever its status. A failure names the host only: Unauthenticated
  // for a bad certificate, Cancelled promptly after `stop`, otherwise Unavailable.
  Result<HttpResponse> Send(const HttpRequest& request, const std::stop_token& stop = {});

 private:
  struct Handles;
  const HttpOptions options_;
  const std::unique_ptr<Handles> handles_;
};

}  // namespace forebay::net
