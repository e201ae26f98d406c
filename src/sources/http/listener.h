// One address, and the sources that listen there. They come and go with a reload, and the address
// stays open while any is left. Thread-safe.
#pragma once

#include <map>
#include <memory>

#include "sources/http/receiver.h"

namespace forebay::http {

class Listener {
 public:
  // The listener at the source's address, opened if need be. `all` are the config's sources.
  static Result<std::shared_ptr<Listener>> For(const config::Source& source,
                                               const std::vector<config::Source>& all);

  void Add(std::shared_ptr<Receiver> receiver);
  void Remove(const Receiver& receiver);
  Status ReloadCertificate() { return server_->ReloadCertificate(); }

 private:
  struct Found {
    std::shared_ptr<Receiver> receiver;  // null if no source has that path
    bool starting = false;               // but one is about to
  };

  Status Listen(const Options& options, std::size_t max_body_bytes);
  Found Find(const std::string& url) const;
  std::vector<std::shared_ptr<Receiver>> receivers() const;
  std::optional<net::HttpResponse> Screen(const net::HttpRequest& head) const;
  void Count(const std::string& url, int status) const;

  mutable Mutex mutex_;
  std::vector<std::shared_ptr<Receiver>> receivers_ ABSL_GUARDED_BY(mutex_);
  // Paths whose source may be about to start. Until then a sender is asked to try again, since a
  // 404 would make it drop its event, and a source for any path would send it to the wrong table.
  std::map<std::string, Instant> expected_until_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<net::HttpServer> server_;
};

}  // namespace forebay::http
