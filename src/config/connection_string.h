// Azure's connection strings. Failures never quote one.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay::config {

// Name=value pairs, with the names in lower case.
Result<std::map<std::string, std::string>> SplitConnectionString(std::string_view text);

// Fails if `host` would be reached without TLS beyond this machine, unless that is allowed.
Status CheckPlaintext(const std::string& host, bool tls, bool allow_plaintext);

}  // namespace forebay::config
