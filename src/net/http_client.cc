#include "net/http_client.h"

#include <curl/curl.h>

#include "base/text.h"
#include "net/url.h"

namespace forebay::net {
namespace {

constexpr std::size_t kMaxResponseBytes = 32 << 20;

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

std::size_t OnBody(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  std::string& body = static_cast<HttpResponse*>(context)->body;
  if (body.size() + size > kMaxResponseBytes) return 0;
  body.append(data, size);
  return size;
}

std::size_t OnHeader(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Headers& headers = static_cast<HttpResponse*>(context)->headers;
  const std::string_view line(data, size);
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    headers[Lower(line.substr(0, colon))] = Trim(line.substr(colon + 1));
  }
  return headers.size() > 256 ? 0 : size;
}

Result<HeaderList> ListHeaders(Headers headers) {
  // An empty value stops libcurl from adding its own.
  headers.insert({{"content-type", ""}, {"expect", ""}, {"accept", ""}});
  HeaderList list(nullptr, &curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (value.find_first_of("\r\n") != std::string::npos) {
      return Fail(Code::kInvalidArgument, "the {} header would hold a line break", name);
    }
    const std::string line = value.empty() ? name + ":" : fmt::format("{}: {}", name, value);
    list.reset(curl_slist_append(list.release(), line.c_str()));
  }
  return list;
}

Status Explain(CURLcode code, const std::string& host) {
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return Fail(Code::kUnauthenticated,
                "the certificate of {} is not trusted; check ca_file, the host name and the clock",
                host);
  }
  return Fail(Code::kUnavailable, "cannot reach {}: {}", host, curl_easy_strerror(code));
}

}  // namespace

// The multi interface is used for its wake-up, which lets a request be cancelled at once.
struct HttpClient::Handles {
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(),
                                                              &curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), &curl_easy_cleanup};

  CURLcode Perform(const std::stop_token& stop) const {
    const std::stop_callback wake(stop, [this] { curl_multi_wakeup(multi.get()); });
    curl_multi_add_handle(multi.get(), easy.get());
    int running = 1;
    while (curl_multi_perform(multi.get(), &running) == CURLM_OK && running > 0 &&
           !stop.stop_requested()) {
      curl_multi_poll(multi.get(), nullptr, 0, 1000, nullptr);
    }
    int left = 0;
    const CURLMsg* done = curl_multi_info_read(multi.get(), &left);
    const CURLcode code = done == nullptr ? CURLE_ABORTED_BY_CALLBACK : done->data.result;
    curl_multi_remove_handle(multi.get(), easy.get());
    return code;
  }
};

HttpClient::HttpClient(HttpOptions options)
    : options_(std::move(options)), handles_([] {
        static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
        FOREBAY_CHECK(initialised == CURLE_OK);
        return std::make_unique<Handles>();
      }()) {}

HttpClient::~HttpClient() = default;

Result<HttpResponse> HttpClient::Send(const HttpRequest& request, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const Url url, ParseUrl(request.url, "https"));
  ASSIGN_OR_RETURN(const HeaderList headers, ListHeaders(request.headers));
  HttpResponse response;
  CURL* easy = handles_->easy.get();
  curl_easy_reset(easy);
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // do not wait for a stuck name look-up
  curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(Millis(options_.timeout)));
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  if (IsLoopback(url.host)) curl_easy_setopt(easy, CURLOPT_PROXY, "");
  if (request.method == "POST" || request.method == "PUT") {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
  }
  if (!options_.ca_file.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, options_.ca_file.c_str());
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &OnBody);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &response);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, &OnHeader);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, &response);

  const CURLcode code = handles_->Perform(stop);
  if (code == CURLE_ABORTED_BY_CALLBACK) return Fail(Code::kCancelled, "stopped");
  if (code != CURLE_OK) return Explain(code, url.host);
  long status = 0;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  return response;
}

}  // namespace forebay::net
