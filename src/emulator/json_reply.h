#pragma once

#include <nlohmann/json.hpp>

#include "net/http.h"

namespace forebay::emulator {

inline net::HttpResponse JsonReply(int status, const nlohmann::json& body) {
  return {status,
          {{"content-type", "application/json"}},
          body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n"};
}

inline net::HttpResponse ApiError(int status, const char* code, const std::string& message) {
  return JsonReply(status, {{"error_code", code}, {"message", message}});
}

}  // namespace forebay::emulator
