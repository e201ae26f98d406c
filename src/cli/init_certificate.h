// The self-signed certificate that `forebay init` makes for a listener.
#pragma once

#include <string>
#include <vector>

#include "net/self_signed.h"

namespace forebay::cli {

// The names and addresses by which senders may reach a listener on `address`.
std::vector<std::string> NamesOfThisMachine(const std::string& address);

// `names` are host names or addresses. The certificate has no practical start or end, since
// devices' clocks are often wrong and nobody is there to renew it.
Result<net::KeyPair> MakeCertificate(const std::vector<std::string>& names);

}  // namespace forebay::cli
