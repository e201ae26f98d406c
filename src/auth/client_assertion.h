#pragma once

#include <string>

#include "base/status.h"

namespace forebay::auth {

// The signed token with which an application proves itself to Entra ID's endpoint at `url`. `pem`
// has the application's certificate and its unencrypted RSA key, in either order.
Result<std::string> SignClientAssertion(const std::string& pem, const std::string& client_id,
                                        const std::string& url);

}  // namespace forebay::auth
