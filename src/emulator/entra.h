// A stand-in for Microsoft Entra ID, and for the identity endpoints of a VM, App Service and Arc.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "net/http.h"

namespace forebay::emulator {

// Thread-safe.
class Entra {
 public:
  struct Settings {
    std::string client_secret = "emulator-SECRET-entra";
    std::string assertion = "emulator-SECRET-assertion";
    std::string certificate;   // the application's, in PEM form
    std::string arc_key_file;  // what Arc's agent asks for; it should hold `assertion`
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

  net::HttpResponse AnswerApplication(const net::HttpRequest& request)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  net::HttpResponse AnswerMachine(const net::HttpRequest& request, bool app_service)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  net::HttpResponse AnswerArc(const net::HttpRequest& request)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  net::HttpResponse Issue(const std::string& way, const std::string& resource)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  Settings settings_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Issued> tokens_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::int64_t> counters_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::emulator
