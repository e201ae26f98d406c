// An OAuth token, kept until it is time for the next. For one thread.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/status.h"
#include "net/http.h"

namespace forebay::auth {

struct Token {
  std::string value;
  Instant renew_at;
  Instant expires_at;
};

class TokenCache {
 public:
  // A token endpoint's 200.
  struct Reply {
    std::string body;
    Instant dies_by = kNever;  // whatever the body says
  };

  // A token that is still valid is kept when renewal fails.
  Result<Token> Get(const std::function<Result<Reply>()>& fetch);
  // True if Get would fetch nothing, also a moment from now.
  bool is_fresh() const { return token_ && Now() + 1s < token_->renew_at; }
  // The token was refused: the next call fetches another.
  void Forget() { token_.reset(); }

 private:
  std::optional<Token> token_;
};

// A string or number member of a JSON object, as text; empty if there is none.
std::string JsonMember(const std::string& body, const char* name);

inline bool WorthRetrying(int http_status) {
  return http_status == 408 || http_status == 429 || http_status >= 500;
}

}  // namespace forebay::auth
