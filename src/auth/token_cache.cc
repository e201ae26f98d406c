#include "auth/token_cache.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace forebay::auth {
namespace {

// The lifetime to assume if a token states none, or only an expiry time that our clock contradicts.
constexpr std::int64_t kAssumedLifetimeS = 300;

Result<Token> Read(const TokenCache::Reply& reply, Instant asked_at) {
  const std::string& body = reply.body;
  const std::string value = JsonMember(body, "access_token");
  if (!IsWord(value, "-._~+/=")) {
    return Fail(Code::kUnavailable,
                "the token endpoint answered without a token; check its address");
  }
  std::optional<std::int64_t> seconds = ParseNumber(JsonMember(body, "expires_in"));
  const std::int64_t now_s = SystemClock().WallMicros() / 1'000'000;
  // A server that caches tokens may report the original lifetime rather than what is left.
  if (const auto on = ParseNumber(JsonMember(body, "expires_on")); on > now_s) {
    seconds = std::min(*on - now_s, seconds.value_or(*on - now_s));
  }
  const Duration stated = std::chrono::seconds(
      std::clamp<std::int64_t>(seconds.value_or(kAssumedLifetimeS), 1, 86'400));
  const Instant expires_at = std::min(asked_at + stated, reply.dies_by);
  const Duration lifetime = expires_at - asked_at;
  return Token{value, expires_at - std::min<Duration>(5min, lifetime / 2), expires_at};
}

}  // namespace

Result<Token> TokenCache::Get(const std::function<Result<Reply>()>& fetch) {
  const Instant asked_at = Now();
  if (token_ && asked_at < token_->renew_at) return *token_;
  const Result<Reply> reply = fetch();
  Result<Token> fetched = reply.ok() ? Read(*reply, asked_at) : reply.status();
  if (fetched.ok()) return *(token_ = *std::move(fetched));
  const Instant now = Now();
  if (!token_ || now >= token_->expires_at) return fetched;
  token_->renew_at = now + std::clamp<Duration>((token_->expires_at - now) / 2, 100ms, 30s);
  return *token_;
}

std::string JsonMember(const std::string& body, const char* name) {
  const auto object = nlohmann::json::parse(body, nullptr, /*allow_exceptions=*/false);
  const auto found = object.find(name);
  if (found == object.end() || !found->is_primitive()) return "";
  return found->is_string() ? found->get<std::string>() : found->dump();
}

}  // namespace forebay::auth
