#include "sources/http/overhear.h"

#include <atomic>

#include "base/worker.h"
#include "net/http_server.h"
#include "sources/http/body.h"
#include "sources/http/event.h"
#include "sources/http/options.h"

namespace forebay::http {

Result<sources::Heard> Overhear(const config::Source& source, Duration span) {
  const auto& options = source.as<Options>();
  sources::Heard heard;  // only the server's thread uses it, until the server has gone
  std::atomic<bool> enough = false;
  Signal changed;
  const auto on_request = [&](net::HttpRequest request, const net::Respond& respond) {
    const Result<RequestEvents> events = EventsOf(request, options.max_request_bytes);
    for (const std::string_view body :
         events.ok() ? events->bodies : std::vector<std::string_view>())
      heard.Add(Encode({"init", events->content_type, body}));
    respond(net::Refusal(503, "the relay is being set up", {{"retry-after", "5"}}));
    enough = heard.enough();
    changed.Notify();
  };
  ASSIGN_OR_RETURN(auto server,
                   net::HttpServer::Start({.host = options.listen.host,
                                           .port = options.listen.port,
                                           .certificate_file = options.certificate_file,
                                           .key_file = options.key_file},
                                          {on_request}));
  for (const Instant deadline = Now() + span; Now() < deadline && !enough;)
    changed.WaitUntil(deadline);
  server.reset();
  return heard;
}

}  // namespace forebay::http
