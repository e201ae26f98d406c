// Gets a service principal's tokens from a Databricks workspace, and makes REST calls with them.
#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "auth/token_cache.h"
#include "config/config.h"
#include "net/http_client.h"

namespace forebay::auth {

// Calls wait for the network, one at a time. Failures say what to fix, and hold no secret.
class Workspace {
 public:
  // Its tokens are for Zerobus writes to `table`, or for the REST API if `table` is empty.
  Workspace(config::Target target, std::string table);

  // A cached token, renewed before it expires. One still valid is kept if renewal fails.
  Result<std::string> Token(const std::stop_token& stop);
  // True if Token would not wait.
  bool has_fresh_token() const { return cache_.is_fresh(); }
  // The token was refused: the next call fetches another.
  void Forget() { cache_.Forget(); }

  // Sends a request whose `url` is a path in the workspace. Any answer is a success.
  Result<net::HttpResponse> Send(net::HttpRequest request, const std::stop_token& stop);
  // Makes a REST call, a POST if there is a `json_body`, and returns the body of a 200.
  Result<std::string> Call(const std::string& path, const std::string& json_body,
                           const std::stop_token& stop);

  // Frees the descriptors that calls leave open for the next one.
  void Disconnect() { http_.reset(); }

 private:
  net::HttpClient& http();
  Result<TokenCache::Reply> Fetch(const std::stop_token& stop);
  // `secret` is what was sent.
  Status ExplainRefusal(const net::HttpResponse& response, const std::string& secret) const;

  const config::Target target_;
  const std::string table_;
  std::optional<net::HttpClient> http_;
  TokenCache cache_;
};

}  // namespace forebay::auth
