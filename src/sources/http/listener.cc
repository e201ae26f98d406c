#include "sources/http/listener.h"

#include <sys/resource.h>

#include <algorithm>

#include "net/url.h"
#include "sources/http/details.h"

namespace forebay::http {
namespace {

constexpr Duration kLongestRestart = 30s;

// The log needs descriptors too.
std::size_t MaxConnections() {
  rlimit files{};
  FOREBAY_CHECK(::getrlimit(RLIMIT_NOFILE, &files) == 0);
  return std::min<std::size_t>(2048, files.rlim_cur / 2);
}

net::HttpResponse Unauthorized() {
  return net::Refusal(
      401, "send Authorization: Bearer with a valid token, or Basic with it as the password",
      {{"www-authenticate", R"(Bearer, Basic realm="forebay")"}});
}

net::HttpResponse Starting() {
  return net::Refusal(503, "the source is starting or stopping", {{"retry-after", "1"}});
}

}  // namespace

Result<std::shared_ptr<Listener>> Listener::For(const config::Source& source,
                                                const std::vector<config::Source>& all) {
  // Sources are started by one thread.
  static auto* const open = new std::map<std::string, std::weak_ptr<Listener>>;
  const auto& options = source.as<Options>();
  std::weak_ptr<Listener>& known =
      (*open)[net::HostAndPort(options.listen.host, options.listen.port)];
  std::shared_ptr<Listener> listener = known.lock();
  if (!listener) known = listener = std::make_shared<Listener>();
  std::int64_t max_body_bytes = 0;
  for (const config::Source& other : all) {
    if (other.listen != source.listen) continue;
    max_body_bytes = std::max(max_body_bytes, other.as<Options>().max_request_bytes);
    const MutexLock lock(listener->mutex_);
    listener->expected_until_[other.as<Options>().path] = Now() + kLongestRestart;
  }
  if (!listener->server_) RETURN_IF_ERROR(listener->Listen(options, max_body_bytes));
  listener->server_->SetMaxBodyBytes(max_body_bytes);
  return listener;
}

Status Listener::Listen(const Options& options, std::size_t max_body_bytes) {
  const auto take = [this](net::HttpRequest request, const net::Respond& respond) {
    const std::shared_ptr<Receiver> receiver = Find(request.url).receiver;
    // A reload may have given the path to another source while the body was coming.
    receiver && receiver->Authorizes(request) ? receiver->Take(request, respond)
                                              : respond(Starting());
  };
  ASSIGN_OR_RETURN(
      server_,
      net::HttpServer::Start(
          {.host = options.listen.host,
           .port = options.listen.port,
           .certificate_file = options.certificate_file,
           .key_file = options.key_file,
           .max_body_bytes = max_body_bytes,
           .max_connections = MaxConnections(),
           .count_traffic = true},
          {.on_request = take,
           .screen = [this](const net::HttpRequest& head) { return Screen(head); },
           .on_response = [this](const std::string& url, int status) { Count(url, status); }}));
  return Ok();
}

void Listener::Add(std::shared_ptr<Receiver> receiver) {
  const MutexLock lock(mutex_);
  receivers_.push_back(std::move(receiver));
}

void Listener::Remove(const Receiver& receiver) {
  const MutexLock lock(mutex_);
  expected_until_[receiver.options().path] = Now() + kLongestRestart;
  std::erase_if(receivers_, [&](const auto& other) { return other.get() == &receiver; });
}

std::vector<std::shared_ptr<Receiver>> Listener::receivers() const {
  const MutexLock lock(mutex_);
  return receivers_;
}

Listener::Found Listener::Find(const std::string& url) const {
  const MutexLock lock(mutex_);
  for (const std::string& path : {PathOf(url), std::string(kAnyPath)}) {
    for (const std::shared_ptr<Receiver>& receiver : receivers_) {
      if (receiver->options().path == path) return {receiver};
    }
    const auto expected = expected_until_.find(path);
    if (expected != expected_until_.end() && Now() < expected->second) return {.starting = true};
  }
  return {};
}

std::optional<net::HttpResponse> Listener::Screen(const net::HttpRequest& head) const {
  const Found found = Find(head.url);
  if (found.starting) return Starting();
  if (found.receiver)
    return found.receiver->Authorizes(head) ? found.receiver->Screen(head) : Unauthorized();
  // Only a sender with a valid token is told the right path.
  for (const std::shared_ptr<Receiver>& receiver : receivers()) {
    if (receiver->Authorizes(head))
      return net::Refusal(404, "POST events to " + receiver->options().path);
  }
  return Unauthorized();
}

void Listener::Count(const std::string& url, int status) const {
  if (status == 200) return;
  const Found found = Find(url);
  const std::vector<std::shared_ptr<Receiver>> all = receivers();
  if (!found.starting && !all.empty())
    (found.receiver ? found.receiver : all.front())->CountRefusal(status);
}

}  // namespace forebay::http
