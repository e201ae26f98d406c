#include "cli/findings.h"

#include "base/text.h"
#include "cli/output.h"
#include "net/url.h"

namespace forebay::cli {

// The exit status must tell of a failure even if nobody reads the output, so writes may fail.
void Findings::Begin(const std::string& subject) {
  if (!json_) Print(fmt::format("{}{}\n", subject_.empty() ? "" : "\n", subject)).IgnoreError();
  subject_ = subject;
}

void Findings::Add(const char* result, const std::string& check, const std::string& detail,
                   const std::string& fix) {
  std::string text = fmt::format("  {:5} {:11} {}\n", result, check, Printable(detail));
  const char* label = "fix:";
  for (const std::string_view line : Split(Trim(fix), '\n')) {
    if (!line.empty())
      text += fmt::format("{:8}{:11} {}\n", "", std::exchange(label, ""), Printable(line));
  }
  Print(json_ ? JsonLine({{"subject", subject_},
                          {"check", check},
                          {"result", Lower(result)},
                          {"detail", detail},
                          {"fix", fix.empty() ? Json() : Json(fix)}})
              : text)
      .IgnoreError();
}

void Findings::Pass(const std::string& check, const std::string& detail) {
  Add("ok", check, detail, "");
}

void Findings::Warn(const std::string& check, const std::string& problem, const std::string& fix) {
  ++warnings_;
  Add("warn", check, problem, fix);
}

void Findings::Fail(const std::string& check, const std::string& problem, const std::string& fix) {
  ++failures_;
  Add("FAIL", check, problem, fix);
}

bool Findings::Judge(const std::string& check, const Status& outcome, const std::string& detail,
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
  using Stage = net::ByteStream::Stage;
  const std::pair<Stage, Status> probed = net::Probe(endpoint, kCheckTimeout);
  const auto at = [&](Stage step) { return probed.first == step ? probed.second : Ok(); };
  const std::string address = net::HostAndPort(endpoint.host, endpoint.port);
  const std::optional<net::Proxy> proxy = endpoint.route.ProxyFor(endpoint.host, endpoint.port);
  return Judge("name", at(Stage::kLookingUp), proxy ? "the proxy " + proxy->host : endpoint.host,
               "Check the name's spelling, and this machine's DNS.") &&
         Judge("connection", at(Stage::kConnecting), address + (proxy ? ", through the proxy" : ""),
               proxy ? ""
                     : fmt::format("Have the firewall let this machine reach {}. {}", address,
                                   if_closed)) &&
         (!endpoint.tls ||
          Judge("TLS", at(Stage::kHandshaking), "its certificate is trusted",
                "Check the clock. Behind a firewall that inspects TLS, give its CA as ca_file.")) &&
         (endpoint.websocket_path.empty() || Judge("WebSocket", at(Stage::kUpgrading), "accepted",
                                                   "Have the proxy or firewall allow WebSockets."));
}

Status Findings::Finish() const {
  if (!json_) {
    Print(fmt::format("\n{}, {}.\n", Counted(failures_, "failure"), Counted(warnings_, "warning")))
        .IgnoreError();
  }
  return failures_ == 0 ? Ok() : Status(Code::kFailedPrecondition, "");
}

}  // namespace forebay::cli
