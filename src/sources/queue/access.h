// How a storage account is named and opened. Failures never quote a key.
#pragma once

#include "sources/queue/options.h"

namespace forebay::queue {

// The parts as a user wrote them, the key in base64.
struct QueueParts {
  std::string endpoint;
  std::string account;
  std::string key;
  std::string sas_query;
  bool needs_key = true;  // or a SAS
};
Result<QueueAccess> MakeQueueAccess(const QueueParts& written, bool allow_plaintext);

// From a storage account's connection string.
Result<QueueAccess> ParseQueueAccess(std::string_view text, bool allow_plaintext);

}  // namespace forebay::queue
