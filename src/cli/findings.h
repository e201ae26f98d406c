// What `forebay check` has found, printed as it comes.
#pragma once

#include <string>

#include "cli/commands.h"
#include "net/byte_stream.h"

namespace forebay::cli {

// How long a check waits for any one answer.
constexpr Duration kCheckTimeout = 10s;

class Findings {
 public:
  explicit Findings(bool json) : json_(json) {}

  // What the findings that follow are about.
  void Begin(const std::string& subject);

  void Pass(const std::string& check, const std::string& detail);
  void Warn(const std::string& check, const std::string& problem, const std::string& fix);
  void Fail(const std::string& check, const std::string& problem, const std::string& fix);
  // With no `fix`, it is what the failure's message says after its first clause.
  bool Judge(const std::string& check, const Status& outcome, const std::string& detail,
             const std::string& fix = "");
  // Tests the name, the connection and TLS. False if one failed. `if_closed` is another way out.
  bool CheckConnection(const net::Endpoint& endpoint, const std::string& if_closed = "");

  // Prints the sum, and fails if anything did.
  Status Finish() const;

 private:
  void Add(const char* result, const std::string& check, const std::string& detail,
           const std::string& fix);

  const bool json_;
  std::string subject_;
  int failures_ = 0;
  int warnings_ = 0;
};

// Each adds its findings.
void CheckIntake(const config::Config& config, const config::Source& source, Findings& findings);
void CheckDatabricks(const config::Config& config, Findings& findings);

}  // namespace forebay::cli
