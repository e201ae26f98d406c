#pragma once

#include <map>
#include <string>

#include "net/http.h"

namespace forebay::auth {

// The Authorization header for an Azure Storage request. `key` and `query` are decoded, `path` is
// as in the URL, and the request must have its x-ms-date.
std::string SharedKeyAuthorization(const std::string& account, const std::string& key,
                                   const net::HttpRequest& request, const std::string& path,
                                   const std::map<std::string, std::string>& query);

}  // namespace forebay::auth
