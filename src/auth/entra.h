// Tokens from Microsoft Entra ID, by the one way that the config names. For one thread.
#pragma once

#include <stop_token>

#include "auth/token_cache.h"
#include "config/config.h"
#include "net/http_client.h"

namespace forebay::auth {

inline const std::string kEventHubsResource = "https://eventhubs.azure.net";
inline const std::string kStorageResource = "https://storage.azure.com";

class Entra {
 public:
  // `stop` cuts a request short.
  Entra(config::Entra options, std::string resource, const net::Route& route,
        std::stop_token stop = {});

  // Waits for the network when a new token is due. Failures say what to fix, and quote no reply.
  Result<Token> Get();
  void Forget() { cache_.Forget(); }

 private:
  net::HttpRequest MachineRequest() const;
  Result<net::HttpRequest> ApplicationRequest() const;
  Result<std::string> Assertion() const;
  Result<net::HttpResponse> Ask();
  Result<TokenCache::Reply> Fetch();

  const config::Entra options_;
  const std::string resource_;
  const std::stop_token stop_;
  net::HttpClient http_;
  TokenCache cache_;
};

}  // namespace forebay::auth
