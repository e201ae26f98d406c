// What `forebay check` has found. Each finding is passed on as it comes.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "net/byte_stream.h"

namespace forebay::sources {

// How long a check waits for any one answer.
constexpr Duration kCheckTimeout = 10s;

struct Finding {
  enum class Result { kOk, kWarning, kFailure };

  std::string subject;
  std::string check;
  Result result = Result::kOk;
  std::string detail;
  std::string fix;
  std::string content;  // follows `detail` for the operator, but stays out of a support bundle

  // As JSON output has it.
  const char* result_name() const {
    return std::array{"ok", "warn", "fail"}.at(static_cast<std::size_t>(result));
  }
};

class Findings {
 public:
  explicit Findings(std::function<void(const Finding&)> report) : report_(std::move(report)) {}

  // What the findings that follow are about.
  void Begin(const std::string& subject) { subject_ = subject; }

  void Pass(const std::string& check, const std::string& detail);
  void Warn(const std::string& check, const std::string& problem, const std::string& fix);
  void Fail(const std::string& check, const std::string& problem, const std::string& fix);
  // For a value that was read. It warns if there is a `fix`.
  void Show(const std::string& check, const std::string& detail, const std::string& content,
            const std::string& fix = "");
  // Passes or fails by `outcome`. With no `fix`, that is what its message says after its first
  // clause.
  bool Expect(const std::string& check, const Status& outcome, const std::string& detail,
              const std::string& fix = "");
  // Tests the name, the connection and TLS. False if one failed. `if_closed` is further advice for
  // when the port cannot be reached.
  bool CheckConnection(const net::Endpoint& endpoint, const std::string& if_closed = "");

 private:
  const std::function<void(const Finding&)> report_;
  std::string subject_;
};

}  // namespace forebay::sources
