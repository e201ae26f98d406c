// HTTP clients that keep their connections alive, follow no redirect, and send no header but Host,
// Content-Length and those given. Any answer is a success, whatever its status. A failure names the
// host only: Unauthenticated for a bad certificate, otherwise Unavailable.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "base/clock.h"
#include "base/status.h"
#include "net/http.h"
#include "net/route.h"

namespace forebay::net {

struct HttpOptions {
  Route route;
  Duration timeout = 30s;
  bool tells_time = false;  // the Date of each answer is passed to NoteServerDate
};

// Many requests at once, each on a connection of its own, driven by one thread.
class HttpPool {
 public:
  using Done = std::function<void(Result<HttpResponse>)>;

  explicit HttpPool(HttpOptions options);
  ~HttpPool();

  // `done` is called during a later Run. The caller bounds how many are active.
  void Start(HttpRequest request, Done done);
  // In place of a request that cannot be made.
  void Refuse(const Status& cause, Done done);
  // Returns when a request has ended, Wake is called or `deadline` comes, and sometimes sooner.
  void Run(Instant deadline);
  // Forgets the active requests, without calling back.
  void Cancel();
  std::size_t active() const;
  // For any thread.
  void Wake();

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

// One request at a time.
class HttpClient {
 public:
  explicit HttpClient(HttpOptions options = {}) : pool_(std::move(options)) {}

  // Waits for the answer. Cancelled promptly after `stop`.
  Result<HttpResponse> Send(const HttpRequest& request, const std::stop_token& stop = {});

 private:
  HttpPool pool_;
};

}  // namespace forebay::net
