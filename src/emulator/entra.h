// A stand-in for Microsoft Entra ID, and for the identity endpoints of a VM and of App Service.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "net/http.h"

namespace forebay::emulator {

// Thread-safe.
class Entra {
 public:
  struct Settings {
    std::string client_secret = "emulator-SECRET-entra";
    std::string assertion = "emulator-SECRET-assertion";
    std::int64_t token_lifetime_s = 3600;
    int status = 0;  // if set, the answer to every request
  };

  // Nothing if the request is for none of its endpoints.
  std::optional<net::HttpResponse> Answer(const net::HttpRequest& request);
  // When `token` expires, if it is in date and for `resource`.
  std::optional<std::int64_t> Verify(const std::string& token, const std::string& resource) const;

  Settings settings() const;
  void Set(Settings settings);
  std::map<std::string, std::int64_t> counters() const;

 private:
  struct Issued {
    std::string resource;
    std::int64_t expires_ms = 0;
  };

  net::HttpResponse AnswerApplication(const net::HttpRequest& request);
  net::HttpResponse AnswerMachine(const net::HttpRequest& request, bool app_service);
  net::HttpResponse Issue(const std::string& way, const std::string& resource);

  mutable std::mutex mutex_;  // guards the rest
  Settings settings_;
  std::map<std::string, Issued> tokens_;
  std::map<std::string, std::int64_t> counters_;
};

}  // namespace forebay::emulator
