#include "config/postgres_access.h"

#include <algorithm>

#include "base/text.h"
#include "config/connection_string.h"
#include "net/url.h"

namespace forebay::config {

bool StaysOnThisMachine(const PostgresParameters& parameters) {
  const auto is_local = [](std::string_view host) {
    return host.empty() || host.starts_with('/') || net::IsLoopback(std::string(host));
  };
  return std::ranges::all_of(parameters, [&](const auto& parameter) {
    return (parameter.first != "host" && parameter.first != "hostaddr") ||
           std::ranges::all_of(Split(parameter.second, ','), is_local);
  });
}

Status RequireVerifiedServer(PostgresParameters& parameters, bool allow_plaintext) {
  if (StaysOnThisMachine(parameters)) {
    parameters.try_emplace("sslmode", "prefer");
    // An address from elsewhere would take the connection off this machine.
    if (!allow_plaintext) parameters.try_emplace("hostaddr", "");
    return Ok();
  }
  std::string& mode = parameters.try_emplace("sslmode", "require").first->second;
  if (allow_plaintext) return Ok();
  if (mode != "require" && !mode.starts_with("verify-"))
    return CheckPlaintext(/*host=*/"", /*tls=*/false, allow_plaintext);
  mode = "verify-full";
  parameters["gssencmode"] = "disable";  // libpq would use it in place of TLS
  return Ok();
}

}  // namespace forebay::config
