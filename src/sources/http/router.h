// Gives each request at one address to the source that has its path. Thread-safe.
#pragma once

#include <map>
#include <memory>

#include "sources/http/receiver.h"

namespace forebay::http {

class Router {
 public:
  // The paths that the config has here. While one has no receiver, its senders are asked to try
  // again: a 404 would make them drop their events, and a source for any path would send those to
  // the wrong table.
  void Expect(const std::vector<std::string>& paths);
  void Add(std::shared_ptr<Receiver> receiver);
  void Remove(const Receiver& receiver);

  // As net::Handlers describes these three.
  std::optional<net::HttpResponse> Screen(const net::HttpRequest& head) const;
  void Take(net::HttpRequest& request, const net::Respond& respond) const;
  void Count(const std::string& url, int status) const;

 private:
  // Nothing if the config has no such path, and null if its source is not running.
  std::optional<std::shared_ptr<Receiver>> Find(const std::string& url) const;
  net::HttpResponse RefuseUnknownPath(const net::HttpRequest& head) const;

  mutable Mutex mutex_;
  std::map<std::string, std::shared_ptr<Receiver>, std::less<>> by_path_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::http
