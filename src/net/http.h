#pragma once

#include <map>
#include <string>

namespace forebay::net {

using Headers = std::map<std::string, std::string>;  // names in lower case

struct HttpRequest {
  std::string method = "GET";
  std::string url;  // for a server: the path and query
  Headers headers;
  std::string body;
  std::string sender;  // for a server: the client's address
};

struct HttpResponse {
  int status = 200;
  Headers headers;
  std::string body;
};

// Empty if absent.
inline std::string Header(const Headers& headers, const std::string& name) {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

}  // namespace forebay::net
