// The server at one address.
#pragma once

#include <memory>

#include "sources/http/router.h"
#include "sources/listener.h"

namespace forebay::http {

class Listener final : public sources::Listener {
 public:
  // As sources::Kind::listen describes it.
  static Result<std::unique_ptr<sources::Listener>> Open(const config::Source& source);

  bool Suits(const config::Source& source) const override;
  void Expect(const std::vector<const config::Source*>& sources) override;
  Status ReloadCertificate(const config::Source& source) override;

  Router& router() { return router_; }

 private:
  bool has_tls_ = false;
  Router router_;
  std::unique_ptr<net::HttpServer> server_;
};

}  // namespace forebay::http
