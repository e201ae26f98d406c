// Azure's connection strings. Failures never quote one.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "config/config.h"

namespace forebay::config {

// Name=value pairs, with the names in lower case.
Result<std::map<std::string, std::string>> SplitConnectionString(std::string_view text);

// `hub` may be empty if the string has an EntityPath, and must otherwise agree with it.
Result<HubAccess> ParseHubAccess(std::string_view text, const std::string& hub,
                                 bool allow_plaintext);

// A storage account's connection string.
Result<QueueAccess> ParseQueueAccess(std::string_view text, bool allow_plaintext);
// The parts as a user wrote them, the key in base64.
struct QueueParts {
  std::string endpoint;
  std::string account;
  std::string key;
  std::string sas_query;
  bool needs_key = true;  // or a SAS
};
Result<QueueAccess> MakeQueueAccess(const QueueParts& written, bool allow_plaintext);

// Fails if `host` would be reached without TLS beyond this machine, unless that is allowed.
Status CheckPlaintext(const std::string& host, bool tls, bool allow_plaintext);

}  // namespace forebay::config
