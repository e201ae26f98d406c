// The certificate authorities that the relay's clients trust. Every hop asks here, because each
// library would otherwise look only where the distribution that built it keeps them.
#pragma once

#include <string>

#include "base/status.h"
#include "net/route.h"

struct ssl_ctx_st;

namespace forebay::net {

// The path of the host's CA bundle: SSL_CERT_FILE, or else the usual place of its distribution.
// FailedPrecondition if there is none.
Result<std::string> FindSystemBundle();

// Has an OpenSSL context trust the route's ca_file, the host's authorities, or both. It fails if
// that would leave nothing to trust.
Status LoadRoots(const Route& route, ssl_ctx_st* context);

}  // namespace forebay::net
