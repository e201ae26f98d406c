#include "sources/http/router.h"

#include "sources/http/details.h"

namespace forebay::http {
namespace {

net::HttpResponse Unauthorized() {
  return net::Refusal(
      401, "send Authorization: Bearer with a valid token, or Basic with it as the password",
      {{"www-authenticate", R"(Bearer, Basic realm="forebay")"}});
}

net::HttpResponse Starting() {
  return net::Refusal(503, "the source is starting or stopping", {{"retry-after", "1"}});
}

}  // namespace

void Router::Expect(const std::vector<std::string>& paths) {
  const MutexLock lock(mutex_);
  std::erase_if(by_path_, [](const auto& entry) { return entry.second == nullptr; });
  for (const std::string& path : paths) by_path_.try_emplace(path);
}

void Router::Add(std::shared_ptr<Receiver> receiver) {
  const MutexLock lock(mutex_);
  const std::string& path = receiver->options().path;
  by_path_[path] = std::move(receiver);
}

void Router::Remove(const Receiver& receiver) {
  const MutexLock lock(mutex_);
  by_path_[receiver.options().path] = nullptr;
}

std::optional<std::shared_ptr<Receiver>> Router::Find(const std::string& url) const {
  const std::string path = PathOf(url);
  const MutexLock lock(mutex_);
  // An address that has just been opened has not yet been told its paths.
  if (by_path_.empty()) return nullptr;
  auto found = by_path_.find(path);
  if (found == by_path_.end()) found = by_path_.find(kAnyPath);
  return found == by_path_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<net::HttpResponse> Router::Screen(const net::HttpRequest& head) const {
  const auto found = Find(head.url);
  if (!found) return RefuseUnknownPath(head);
  const std::shared_ptr<Receiver>& receiver = *found;
  if (!receiver) return Starting();
  return receiver->Authorizes(head) ? receiver->Screen(head) : Unauthorized();
}

// Only a sender with a valid token is told the right path.
net::HttpResponse Router::RefuseUnknownPath(const net::HttpRequest& head) const {
  const MutexLock lock(mutex_);
  for (const auto& [path, receiver] : by_path_) {
    if (receiver && receiver->Authorizes(head)) return net::Refusal(404, "POST events to " + path);
  }
  return Unauthorized();
}

void Router::Take(net::HttpRequest& request, const net::Respond& respond) const {
  const std::shared_ptr<Receiver> receiver = Find(request.url).value_or(nullptr);
  // A reload may have given the path to another source while the body was coming.
  if (!receiver || !receiver->Authorizes(request)) return respond(Starting());
  receiver->Take(request, respond);
}

void Router::Count(const std::string& url, int status) const {
  if (status == 200) return;
  std::optional<std::shared_ptr<Receiver>> found = Find(url);
  // A request for a path that no source has is counted by the first.
  if (const MutexLock lock(mutex_); !found && !by_path_.empty()) found = by_path_.begin()->second;
  if (found && *found) (*found)->CountRefusal(status);
}

}  // namespace forebay::http
