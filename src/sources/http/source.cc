#include "sources/http/source.h"

#include <algorithm>

#include <sys/resource.h>
#include "base/charset.h"
#include "base/crypto.h"
#include "base/text.h"
#include "base/unzip.h"
#include "base/worker.h"
#include "net/http_server.h"
#include "net/url.h"
#include "relay/intake/push_intake.h"
#include "sources/http/body.h"
#include "sources/http/event.h"
#include "sources/http/options.h"

namespace forebay::http {
namespace {

constexpr std::size_t kMaxContentTypeBytes = 160;

// The log needs descriptors too.
std::size_t MaxConnections() {
  rlimit files{};
  FOREBAY_CHECK(::getrlimit(RLIMIT_NOFILE, &files) == 0);
  return std::min<std::size_t>(2048, files.rlim_cur / 2);
}

net::HttpResponse Refusal(int status, std::string_view why, net::Headers headers = {}) {
  net::HttpResponse response = net::Refusal(status, why);
  response.headers.merge(headers);
  return response;
}

net::HttpResponse Refusal(const Status& cause) {
  if (cause.code() == Code::kInvalidArgument) return Refusal(400, Message(cause));
  if (cause.code() == Code::kOutOfRange) return Refusal(413, Message(cause));
  return Refusal(503, Message(cause), {{"retry-after", "5"}});
}

std::string EncodingOf(const net::HttpRequest& request) {
  const std::string encoding = Lower(net::Header(request.headers, "content-encoding"));
  if (encoding == "identity") return "";
  return encoding == "x-gzip" ? "gzip" : encoding;
}

class HttpSource final : public relay::Source {
 public:
  HttpSource(const relay::Context& context, const config::Source& source)
      : name_(source.name),
        shared_(context.shared),
        options_(source.as<Options>()),
        intake_(context, sources::OriginOf(source, "0")),
        worker_("http answers", wake_, [this] { return intake_.Step(); }) {}

  ~HttpSource() override { intake_.Close(); }

  Status Listen() {
    ASSIGN_OR_RETURN(server_,
                     net::HttpServer::Start(
                         {.host = options_.listen.host,
                          .port = options_.listen.port,
                          .certificate_file = options_.certificate_file,
                          .key_file = options_.key_file,
                          .max_body_bytes = static_cast<std::size_t>(options_.max_request_bytes),
                          .max_connections = MaxConnections()},
                         {.on_request =
                              [this](net::HttpRequest request, const net::Respond& respond) {
                                if (const Status status = Take(request, respond); !status.ok()) {
                                  respond(Refusal(status));
                                }
                              },
                          .screen = [this](const net::HttpRequest& head) { return Screen(head); },
                          .on_response = [this](int status) { Count(status); }}));
    return Ok();
  }

  void Wake() override { wake_.Notify(); }
  Status ReloadCertificate() override { return server_->ReloadCertificate(); }
  void StopIntake() override { intake_.StopIntake(); }

 private:
  void Count(int status) {
    if (status == 200) return;
    shared_.Count(name_,
                  [&](relay::SourceCounters& counters) { ++counters.refused_requests[status]; });
  }

  bool Authorized(const net::HttpRequest& head) const {
    const std::string header = net::Header(head.headers, "authorization");
    const std::string_view given =
        Lower(header).starts_with("bearer ") ? Trim(std::string_view(header).substr(7)) : "";
    const std::vector<std::string> tokens = options_.tokens.get();
    return tokens.empty() || std::ranges::any_of(tokens, [&](const auto& token) {
             return SecretsEqual(token, given);
           });
  }

  std::optional<net::HttpResponse> Screen(const net::HttpRequest& head) const {
    if (!Authorized(head)) {
      return Refusal(401, "send Authorization: Bearer with a valid token",
                     {{"www-authenticate", "Bearer"}});
    }
    const std::string path = head.url.substr(0, head.url.find('?'));
    if (path != "/events" && path != "/events/") return Refusal(404, "POST events to /events");
    if (head.method != "POST") return Refusal(405, "POST events to /events", {{"allow", "POST"}});
    if (const std::string encoding = EncodingOf(head); !encoding.empty() && encoding != "gzip") {
      return Refusal(415, "Content-Encoding may only be gzip", {{"accept-encoding", "gzip"}});
    }
    if (net::Header(head.headers, "content-type").size() > kMaxContentTypeBytes) {
      return Refusal(400, "the Content-Type is too long");
    }
    const Status accepting = intake_.Accepting();
    return accepting.ok() ? std::nullopt : std::optional(Refusal(accepting));
  }

  // Responds later, unless it fails now.
  Status Take(net::HttpRequest& request, const net::Respond& respond) {
    if (EncodingOf(request) == "gzip") {
      ASSIGN_OR_RETURN(request.body,
                       Unzip(Compression::kGzip, request.body, options_.max_request_bytes));
    }
    std::string content_type = net::Header(request.headers, "content-type");
    std::vector<std::string_view> events = {request.body};
    if (IsLines(content_type)) {
      ASSIGN_OR_RETURN(events, SplitLines(request.body));
      const std::string charset = DeclaredCharset(content_type);
      content_type = "application/json" + (charset.empty() ? "" : "; charset=" + charset);
    }
    if (request.body.empty() || events.empty()) {
      return Fail(Code::kInvalidArgument, "the request has no event");
    }
    const auto encode = [&](std::size_t index) {
      std::string event = Encode(HttpEvent{run_id_, content_type, events[index]});
      // A body can be 32 MiB, and compressing it needs two more copies.
      if (index + 1 == events.size()) std::string().swap(request.body);
      return event;
    };
    intake_.Offer(events.size(), encode, [respond, count = events.size()](const Status& status) {
      respond(status.ok() ? net::HttpResponse{200,
                                              {{"content-type", "application/json"}},
                                              fmt::format("{{\"accepted\":{}}}\n", count)}
                          : Refusal(status));
    });
    return Ok();
  }

  const std::string name_;
  relay::SharedState& shared_;
  const Options options_;
  const std::string run_id_ = RandomUuid();
  relay::PushIntake intake_;
  std::unique_ptr<net::HttpServer> server_;
  Signal wake_;
  Worker worker_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  const auto& options = source.as<Options>();
  const Part part = relay::SourcePart(source.name);
  auto started = std::make_unique<HttpSource>(services.context, source);
  RETURN_IF_ERROR(Within(part.name, started->Listen()));
  services.context.health.Fine(
      part, fmt::format("listening on {}://{}/events",
                        options.certificate_file.empty() ? "http" : "https",
                        net::HostAndPort(options.listen.host, options.listen.port)));
  return started;
}

}  // namespace forebay::http
