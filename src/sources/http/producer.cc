#include "sources/http/producer.h"

#include <thread>

#include "base/redact.h"
#include "base/text.h"
#include "net/http_client.h"
#include "net/url.h"

namespace forebay::http {
namespace {

constexpr std::int64_t kRequestBytes = 256 << 10;
constexpr std::int64_t kRequestEvents = 1000;
constexpr const char* kLines = "application/x-ndjson";
constexpr Duration kPatience = 1min;

class HttpProducer final : public relay::Producer {
 public:
  explicit HttpProducer(const Options& options)
      : client_({{.ca_file = options.certificate_file}}),
        most_bytes_(std::min(kRequestBytes, options.max_request_bytes)) {
    const std::string& host = options.listen.host;
    request_ = {"POST",
                fmt::format("{}://{}{}", options.certificate_file.empty() ? "http" : "https",
                            net::HostAndPort(host == "0.0.0.0" || host == "::" ? "localhost" : host,
                                             options.listen.port),
                            options.path == kAnyPath ? "/forebay-send" : options.path),
                {{"content-type", kLines}}};
    const std::vector<std::string> tokens = options.tokens.get();
    if (!tokens.empty()) request_.headers["authorization"] = "Bearer " + tokens[0];
  }

  Status Send(std::string_view body) override {
    if (body.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos ||
        !IsUtf8(body) || Trim(body) != body)
      return SendAlone(body);
    if (waiting_ == kRequestEvents || std::ssize(request_.body) + std::ssize(body) >= most_bytes_) {
      RETURN_IF_ERROR(Flush());
    }
    request_.body.append(body).push_back('\n');
    ++waiting_;
    return Ok();
  }

  Status Flush() override {
    const std::int64_t events = std::exchange(waiting_, 0);
    if (events == 0) return Ok();
    Result<net::HttpResponse> response = client_.Send(request_);
    for (const Instant give_up_at = Now() + kPatience;
         response.ok() && response->status == 503 && Now() < give_up_at;) {
      std::this_thread::sleep_for(
          1s * ParseNumber<int>(net::Header(response->headers, "retry-after")).value_or(1));
      response = client_.Send(request_);
    }
    request_.body.clear();
    if (!response.ok()) return Within("is the relay running?", response.status());
    if (response->status != 200) {
      return Fail(Code::kUnavailable, "the relay answered HTTP {}: {}", response->status,
                  Redacted(response->body, {}));
    }
    accepted_ += events;
    return Ok();
  }

  std::int64_t accepted() const override { return accepted_; }

 private:
  // For a body that would not stay the same as a line among others.
  Status SendAlone(std::string_view body) {
    RETURN_IF_ERROR(Flush());
    request_.headers["content-type"] = "application/octet-stream";
    request_.body = body;
    waiting_ = 1;
    Status sent = Flush();
    request_.headers["content-type"] = kLines;
    return sent;
  }

  net::HttpClient client_;
  const std::int64_t most_bytes_;
  net::HttpRequest request_;
  std::int64_t waiting_ = 0;
  std::int64_t accepted_ = 0;
};

}  // namespace

std::unique_ptr<relay::Producer> OpenProducer(const Options& options) {
  return std::make_unique<HttpProducer>(options);
}

}  // namespace forebay::http
