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
  Status ReloadCertificate() override { return server_->ReloadCertificate(); }

  Router& router() { return router_; }

 private:
  std::string certificate_file_;
  std::string key_file_;
  Router router_;
  std::unique_ptr<net::HttpServer> server_;
};

}  // namespace forebay::http
