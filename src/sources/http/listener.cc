#include "sources/http/listener.h"

#include <algorithm>

#include "net/serving.h"

namespace forebay::http {

Result<std::unique_ptr<sources::Listener>> Listener::Open(const config::Source& source) {
  const auto& options = source.as<Options>();
  auto listener = std::make_unique<Listener>();
  listener->has_tls_ = !options.certificate_file.empty();
  const Router& router = listener->router_;
  const net::Handlers handlers = {
      .on_request = [&router](net::HttpRequest request,
                              const net::Respond& respond) { router.Take(request, respond); },
      .screen = [&router](const net::HttpRequest& head) { return router.Screen(head); },
      .on_response = [&router](const std::string& url, int status) { router.Count(url, status); }};
  ASSIGN_OR_RETURN(listener->server_,
                   net::HttpServer::Start({.host = options.listen.host,
                                           .port = options.listen.port,
                                           .certificate_file = options.certificate_file,
                                           .key_file = options.key_file,
                                           .max_connections = net::MostConnections(2048),
                                           .count_traffic = true},
                                          handlers));
  return listener;
}

bool Listener::Suits(const config::Source& source) const {
  return source.as<Options>().certificate_file.empty() != has_tls_;
}

Status Listener::ReloadCertificate(const config::Source& source) {
  const auto& options = source.as<Options>();
  return server_->ReloadCertificate(options.certificate_file, options.key_file);
}

void Listener::Expect(const std::vector<const config::Source*>& sources) {
  std::vector<std::string> paths;
  std::int64_t max_body_bytes = 0;
  for (const config::Source* source : sources) {
    const auto& options = source->as<Options>();
    paths.push_back(options.path);
    max_body_bytes = std::max(max_body_bytes, options.max_request_bytes);
  }
  server_->SetMaxBodyBytes(max_body_bytes);
  router_.Expect(paths);
}

}  // namespace forebay::http
