#include "sources/findings.h"

#include "base/text.h"
#include "net/roots.h"
#include "net/url.h"

namespace forebay::sources {

void Findings::Pass(const std::string& check, const std::string& detail) {
  report_({subject_, check, Finding::Result::kOk, detail});
}

void Findings::Warn(const std::string& check, const std::string& problem, const std::string& fix) {
  report_({subject_, check, Finding::Result::kWarning, problem, fix});
}

void Findings::Fail(const std::string& check, const std::string& problem, const std::string& fix) {
  report_({subject_, check, Finding::Result::kFailure, problem, fix});
}

void Findings::Show(const std::string& check, const std::string& detail, const std::string& content,
                    const std::string& fix) {
  report_({subject_, check, fix.empty() ? Finding::Result::kOk : Finding::Result::kWarning, detail,
           fix, content});
}

bool Findings::Expect(const std::string& check, const Status& outcome, const std::string& detail,
                      const std::string& fix) {
  if (outcome.ok()) {
    Pass(check, detail);
    return true;
  }
  const std::string message = Message(outcome);
  const std::size_t end = std::min(message.find("; "), message.find(". "));
  const std::string advice = end == std::string::npos
                                 ? "Try again. If it lasts, check the service and the link to it."
                                 : message.substr(end + 2);
  Fail(check, message.substr(0, end), fix.empty() ? advice : fix);
  return false;
}

bool Findings::CheckConnection(const net::Endpoint& endpoint, const std::string& if_closed) {
  if (endpoint.tls && endpoint.route.ca_file.empty()) {
    if (const Status found = net::FindSystemBundle().status(); !found.ok())
      return Expect("TLS", found, "");
  }
  using Stage = net::ByteStream::Stage;
  const std::pair<Stage, Status> probed = net::Probe(endpoint, kCheckTimeout);
  const auto at = [&](Stage step) { return probed.first == step ? probed.second : Ok(); };
  const std::string address = net::HostAndPort(endpoint.host, endpoint.port);
  const std::optional<net::Proxy> proxy = endpoint.route.ProxyFor(endpoint.host, endpoint.port);
  return Expect("name", at(Stage::kLookingUp), proxy ? "the proxy " + proxy->host : endpoint.host,
                "Check the name's spelling, and this machine's DNS.") &&
         Expect("connection", at(Stage::kConnecting),
                address + (proxy ? ", through the proxy" : ""),
                proxy ? ""
                      : fmt::format("Have the firewall let this machine reach {}. {}", address,
                                    if_closed)) &&
         (!endpoint.tls ||
          Expect(
              "TLS", at(Stage::kHandshaking), "its certificate is trusted",
              "Check the clock. Behind a firewall that inspects TLS, give its CA as ca_file.")) &&
         (endpoint.websocket_path.empty() ||
          Expect("WebSocket", at(Stage::kUpgrading), "accepted",
                 "Have the proxy or firewall allow WebSockets."));
}

}  // namespace forebay::sources
