#include "net/http_client.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/server_time.h"
#include "base/text.h"
#include "net/roots.h"
#include "net/socket_meter.h"
#include "net/url.h"

namespace forebay::net {
namespace {

constexpr std::size_t kMaxResponseBytes = 32 << 20;
constexpr long kKeptConnections = 80;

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
  if (code == CURLE_PEER_FAILED_VERIFICATION) {
    return Fail(Code::kUnauthenticated,
                "the certificate of {} is not trusted; check ca_file, the host name and the clock",
                host);
  }
  return Fail(Code::kUnavailable, "cannot reach {}: {}", host, curl_easy_strerror(code));
}

struct Transfer {
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), &curl_easy_cleanup};
  HeaderList headers{nullptr, &curl_slist_free_all};
  HeaderList proxy_headers{nullptr, &curl_slist_free_all};
  const Route* route = nullptr;
  Status roots_loaded;
  bool proxied = false;
  HttpRequest request;
  HttpResponse response;
  std::string host;
  HttpPool::Done done;
  Instant began = Now();
};

CURLcode OnNewTlsContext(CURL* /*easy*/, void* context, void* data) {
  Transfer& transfer = *static_cast<Transfer*>(data);
  transfer.roots_loaded = LoadRoots(*transfer.route, static_cast<ssl_ctx_st*>(context));
  return transfer.roots_loaded.ok() ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
}

Status SetRoute(Transfer& transfer, const Route& route, const Url& url) {
  CURL* easy = transfer.easy.get();
  transfer.route = &route;
  curl_easy_setopt(easy, CURLOPT_CAINFO, nullptr);
  curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  // Otherwise curl would go on trusting what the first connection loaded.
  curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
  curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, &OnNewTlsContext);
  curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, &transfer);
  // The route has already taken the environment into account.
  const std::optional<Proxy> proxy = route.ProxyFor(url.host, url.PortOrUsual());
  curl_easy_setopt(easy, CURLOPT_PROXY, proxy ? HostAndPort(proxy->host, proxy->port).c_str() : "");
  curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
  if (!proxy) return Ok();
  transfer.proxied = true;
  curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (proxy->credentials.empty()) return Ok();
  ASSIGN_OR_RETURN(transfer.proxy_headers,
                   ListHeaders({{"proxy-authorization", proxy->Authorization()}}));
  curl_easy_setopt(easy, CURLOPT_PROXYHEADER, transfer.proxy_headers.get());
  return Ok();
}

Status Prepare(Transfer& transfer, const HttpOptions& options) {
  const HttpRequest& request = transfer.request;
  ASSIGN_OR_RETURN(const Url url, ParseUrl(request.url, "https"));
  ASSIGN_OR_RETURN(transfer.headers, ListHeaders(request.headers));
  transfer.host = url.host;
  CURL* easy = transfer.easy.get();
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // do not wait for a stuck name look-up
  curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(Millis(options.timeout)));
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer.headers.get());
  RETURN_IF_ERROR(SetRoute(transfer, options.route, url));
  if (request.method == "POST" || request.method == "PUT") {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.data());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
  }
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &OnBody);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer.response);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, &OnHeader);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, &transfer.response);
  return Ok();
}

Result<HttpResponse> OutcomeOf(Transfer& transfer, CURLcode code) {
  RETURN_IF_ERROR(transfer.roots_loaded);
  long status = 0;
  curl_easy_getinfo(transfer.easy.get(), CURLINFO_HTTP_CONNECTCODE, &status);
  if (status >= 300) return ExplainProxyRefusal(static_cast<int>(status), transfer.host);
  if (code != CURLE_OK)
    return Explain(code, transfer.host + (transfer.proxied ? " through the proxy" : ""));
  curl_easy_getinfo(transfer.easy.get(), CURLINFO_RESPONSE_CODE, &status);
  transfer.response.status = static_cast<int>(status);
  return std::move(transfer.response);
}

void NoteDate(const Transfer& transfer) {
  const std::time_t date = curl_getdate(Header(transfer.response.headers, "date").c_str(), nullptr);
  if (date > 0) NoteServerDate(date, transfer.began);
}

CURLM* NewMulti() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  FOREBAY_CHECK(initialised == CURLE_OK);
  CURLM* multi = curl_multi_init();
  // By default it closes idle connections whenever few requests are active.
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, kKeptConnections);
  return multi;
}

}  // namespace

struct HttpPool::State {
  HttpOptions options;
  std::map<curl_socket_t, SocketMeter> meters;  // outlives `multi`, which closes the sockets
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{NewMulti(), &curl_multi_cleanup};
  std::map<CURL*, std::unique_ptr<Transfer>> transfers;
  std::vector<std::pair<Done, Result<HttpResponse>>> ended;

  static int OnSocketOpened(void* self, curl_socket_t socket, curlsocktype /*purpose*/) {
    static_cast<State*>(self)->meters[socket] = {};
    return CURL_SOCKOPT_OK;
  }

  static int CloseSocket(void* self, curl_socket_t socket) {
    auto& state = *static_cast<State*>(self);
    if (const auto meter = state.meters.extract(socket))
      meter.mapped().Update(state.options.route.hop, socket);
    return ::close(socket);
  }

  void Perform() {
    int count = 0;
    curl_multi_perform(multi.get(), &count);
    while (const CURLMsg* message = curl_multi_info_read(multi.get(), &count)) {
      const auto entry = transfers.extract(message->easy_handle);
      Transfer& transfer = *entry.mapped();
      if (message->data.result == CURLE_OK && options.tells_time) NoteDate(transfer);
      ended.emplace_back(std::move(transfer.done), OutcomeOf(transfer, message->data.result));
      curl_multi_remove_handle(multi.get(), entry.key());
    }
    const bool idle = transfers.empty();
    for (auto& [socket, meter] : meters) {
      idle && !ended.empty() ? meter.Update(options.route.hop, socket)
                             : meter.UpdateIfDue(options.route.hop, socket);
    }
  }
};

HttpPool::HttpPool(HttpOptions options) : state_(new State{std::move(options)}) {}
HttpPool::~HttpPool() { Cancel(); }

void HttpPool::Start(HttpRequest request, Done done) {
  auto transfer = std::make_unique<Transfer>();
  transfer->request = std::move(request);
  if (const Status prepared = Prepare(*transfer, state_->options); !prepared.ok()) {
    return Refuse(prepared, std::move(done));
  }
  transfer->done = std::move(done);
  CURL* easy = transfer->easy.get();
  curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, &State::OnSocketOpened);
  curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, state_.get());
  curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, &State::CloseSocket);
  curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, state_.get());
  state_->transfers[easy] = std::move(transfer);
  curl_multi_add_handle(state_->multi.get(), easy);
}

void HttpPool::Refuse(const Status& cause, Done done) {
  state_->ended.emplace_back(std::move(done), cause);
}

void HttpPool::Run(Instant deadline) {
  state_->Perform();
  if (state_->ended.empty()) {
    const Duration wait = std::clamp<Duration>(deadline - Now(), 0s, 1s);
    curl_multi_poll(state_->multi.get(), nullptr, 0, static_cast<int>(Millis(wait)), nullptr);
    state_->Perform();
  }
  for (auto& [done, outcome] : std::exchange(state_->ended, {})) done(std::move(outcome));
}

void HttpPool::Cancel() {
  for (const auto& [easy, transfer] : state_->transfers) {
    curl_multi_remove_handle(state_->multi.get(), easy);
  }
  state_->transfers.clear();
  state_->ended.clear();
}

std::size_t HttpPool::active() const { return state_->transfers.size() + state_->ended.size(); }
void HttpPool::Wake() { curl_multi_wakeup(state_->multi.get()); }

Result<HttpResponse> HttpClient::Send(const HttpRequest& request, const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { pool_.Wake(); });
  Result<HttpResponse> outcome = Fail(Code::kCancelled, "stopped");
  pool_.Start(request, [&](Result<HttpResponse> response) { outcome = std::move(response); });
  while (pool_.active() > 0 && !stop.stop_requested()) pool_.Run(kNever);
  pool_.Cancel();
  return outcome;
}

}  // namespace forebay::net
