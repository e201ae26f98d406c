#pragma once

#include <optional>
#include <set>

#include "net/http_server.h"
#include "relay/intake/port.h"
#include "relay/intake/push_intake.h"
#include "sources/http/options.h"
#include "sources/http/recent_requests.h"

namespace forebay::http {

inline constexpr relay::Counter kRefusedRequests = {
    .name = "refused_requests",
    .help = "HTTP requests that were answered with an error.",
    .heading = "refused",
    .noun = "request",
    .label = "status",
    .refusal_part = [](const std::string& status) -> const char* {
      return status == "503" ? "requests to " : "bad requests to ";
    }};

// Takes the requests of one source into the log. Thread-safe, and never waits for the disk.
class Receiver {
 public:
  Receiver(const relay::Port& port, const config::Source& source);
  // Call it first.
  Status Load() { return recent_.Load(); }

  const Options& options() const { return options_; }
  relay::PushIntake& intake() { return intake_; }

  bool Authorizes(const net::HttpRequest& head) const;
  // The refusal of an authorized request for this source's path, if its head earns one.
  std::optional<net::HttpResponse> Screen(const net::HttpRequest& head) const;
  void Take(net::HttpRequest& request, const net::Respond& respond);
  void CountRefusal(int status);

 private:
  // Responds later, unless it fails now.
  Status Store(net::HttpRequest& request, const net::Respond& respond);
  std::vector<std::pair<std::string, std::string>> DetailsOf(const net::HttpRequest& request) const;

  const relay::Port port_;
  const Options options_;
  const std::set<std::string> chosen_details_;
  const std::string run_id_;
  RecentRequests recent_;
  relay::PushIntake intake_;
};

}  // namespace forebay::http
