#include "auth/sas.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"

namespace forebay::auth {

std::string SignSas(std::string_view resource, std::string_view key_name, std::string_view key,
                    std::int64_t expiry_s) {
  const std::string encoded = PercentEncode(resource);
  // The key looks like base64, but Azure signs with the text as it is, not decoded.
  const std::string signature = Base64(HmacSha256(key, fmt::format("{}\n{}", encoded, expiry_s)));
  return fmt::format("SharedAccessSignature sr={}&sig={}&se={}&skn={}", encoded,
                     PercentEncode(signature), expiry_s, PercentEncode(key_name));
}

}  // namespace forebay::auth
