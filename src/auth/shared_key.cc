#include "auth/shared_key.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"

namespace forebay::auth {

std::string SharedKeyAuthorization(const std::string& account, const std::string& key,
                                   const net::HttpRequest& request, const std::string& path,
                                   const std::map<std::string, std::string>& query) {
  // The empty lines stand for standard headers that are never sent.
  std::string text = fmt::format("{}\n\n\n{}\n\n{}\n\n\n\n\n\n\n", request.method,
                                 request.body.empty() ? "" : std::to_string(request.body.size()),
                                 net::Header(request.headers, "content-type"));
  for (const auto& [name, value] : request.headers) {
    if (name.starts_with("x-ms-")) text += fmt::format("{}:{}\n", name, value);
  }
  text += fmt::format("/{}{}", account, path);
  for (const auto& [name, value] : query) text += fmt::format("\n{}:{}", name, value);
  return fmt::format("SharedKey {}:{}", account, Base64(HmacSha256(key, text)));
}

}  // namespace forebay::auth
