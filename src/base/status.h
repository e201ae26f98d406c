// The two kinds of failure: operating faults are returned, broken invariants stop the process.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

namespace forebay {

using Status = absl::Status;
using Code = absl::StatusCode;
template <typename T>
using Result = absl::StatusOr<T>;

inline Status Ok() { return absl::OkStatus(); }

template <typename... Args>
Status Fail(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

inline Status Invalid(std::string_view why) { return Fail(Code::kInvalidArgument, "{}", why); }

inline std::string Message(const Status& status) { return std::string(status.message()); }

// The same failure, with `context` in front of its message.
inline Status Within(std::string_view context, const Status& status) {
  if (status.ok()) return status;
  Status longer = Fail(status.code(), "{}: {}", context, Message(status));
  status.ForEachPayload([&](auto type, const auto& payload) { longer.SetPayload(type, payload); });
  return longer;
}

inline std::string ErrnoText(int number) { return std::generic_category().message(number); }

[[noreturn]] inline void Broken(const char* condition, const char* file, int line) {
  (void)std::fprintf(stderr, "forebay: broken invariant at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace forebay

// Always on, in release builds too.
#define FOREBAY_CHECK(condition) \
  ((condition) ? void(0) : ::forebay::Broken(#condition, __FILE__, __LINE__))

#define RETURN_IF_ERROR(expression)                                              \
  do {                                                                           \
    if (::forebay::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

#define FOREBAY_JOIN_NOW(a, b) a##b
#define FOREBAY_JOIN(a, b) FOREBAY_JOIN_NOW(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define FOREBAY_ASSIGN(result, target, expression) \
  auto result = (expression);                      \
  if (!result.ok()) return result.status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, expression) \
  FOREBAY_ASSIGN(FOREBAY_JOIN(result_, __COUNTER__), target, expression)
