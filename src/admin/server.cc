#include "admin/server.h"

#include "admin/verdict.h"
#include "base/text.h"
#include "net/http_server.h"

namespace forebay::admin {
namespace {

constexpr const char* kPage =
#include "src/admin/page.html.inc"
    ;
constexpr const char* kScript =
#include "src/admin/page.js.inc"
    ;
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:";

net::HttpResponse Content(const std::string& type, std::string body) {
  return {200,
          {{"content-type", type},
           {"cache-control", "no-store"},
           {"x-content-type-options", "nosniff"},
           {"content-security-policy", kPolicy}},
          std::move(body)};
}

net::HttpResponse Verdict(const Status& status) {
  return status.ok() ? Content("text/plain", "ok\n") : net::Refusal(503, Message(status));
}

// The relay is ready while it accepts events. An uplink outage does not change that, and one source
// that is out of room must not turn senders away from the others.
Status Ready(const Report& report) {
  for (const Condition& trouble : report.troubles) {
    const Part::Kind kind = trouble.part.kind;
    if (kind == Part::Kind::kLogWrites || kind == Part::Kind::kVolume) return trouble.last_error;
  }
  for (const SourceReport& source : report.sources) {
    // A source that refuses large requests is full, though a little room is left.
    const bool full = std::ranges::any_of(report.troubles, [&](const Condition& trouble) {
      return trouble.part.kind == Part::Kind::kRoom && trouble.part.source == source.name;
    });
    if (!source.table.empty() && source.room_bytes > 0 && !full) return Ok();
  }
  return Fail(Code::kResourceExhausted, "the log is full");
}

// The status code tells a load balancer where to send events, so most faults leave it at 200. The
// text is for people, and is "ok" only if all is well.
net::HttpResponse Readiness(const Report& report) {
  const Status ready = Ready(report);
  if (!ready.ok() || report.verdict() == "ok") return Verdict(ready);
  std::string text = report.verdict() + ": the log takes events, but not all is well\n";
  for (const std::string& problem : Problems(report)) text += Printable(problem) + "\n";
  return Content("text/plain; charset=utf-8", text);
}

class Listener final : public Server {
 public:
  explicit Listener(std::function<Status()> alive) : alive_(std::move(alive)) {}

  Status Listen(const config::Listen& listen) {
    ASSIGN_OR_RETURN(
        http_,
        net::HttpServer::Start(
            {.host = listen.host, .port = listen.port, .max_body_bytes = 1024},
            {[this](const auto& request, const auto& respond) { respond(Answer(request)); }}));
    return Ok();
  }

  void Show(const Monitor* monitor) override {
    const MutexLock lock(mutex_);
    monitor_ = monitor;
  }

 private:
  net::HttpResponse Answer(const net::HttpRequest& request) {
    if (request.method != "GET" && request.method != "HEAD")
      return net::Refusal(405, "this listener changes nothing", {{"allow", "GET, HEAD"}});
    const std::string path = request.url.substr(0, request.url.find('?'));
    if (path == "/") return Content("text/html; charset=utf-8", kPage);
    if (path == "/page.js") return Content("text/javascript; charset=utf-8", kScript);
    if (path == "/healthz") return Verdict(alive_());
    if (path != "/readyz" && path != "/status" && path != "/history" && path != "/metrics") {
      return net::Refusal(404, "try /, /status, /metrics, /healthz or /readyz");
    }
    const MutexLock lock(mutex_);
    if (monitor_ == nullptr) return net::Refusal(503, "the relay is starting or stopping");
    if (path == "/history") return Content("application/json", ToJson(monitor_->History()));
    const Report report = monitor_->Latest();
    if (path == "/readyz") return Readiness(report);
    if (path == "/status") return Content("application/json", ToJson(report));
    return Content("text/plain; version=0.0.4; charset=utf-8", ToMetrics(report));
  }

  const std::function<Status()> alive_;
  Mutex mutex_;
  const Monitor* monitor_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::unique_ptr<net::HttpServer> http_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::Start(const config::Listen& listen,
                                              std::function<Status()> alive) {
  auto server = std::make_unique<Listener>(std::move(alive));
  RETURN_IF_ERROR(Within("[admin]", server->Listen(listen)));
  return server;
}

}  // namespace forebay::admin
