// What commands print on standard output.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"

namespace forebay::cli {

using Json = nlohmann::ordered_json;

// Cancelled once nobody reads the output any more, as behind `head`.
Status Print(std::string_view text);
// One line of ASCII, which cannot drive a terminal.
std::string JsonLine(const Json& value);
inline Status PrintJson(const Json& value) { return Print(JsonLine(value)); }
// In aligned columns, each cell made printable.
Status PrintTable(const std::vector<std::vector<std::string>>& rows);

// A line on standard error.
void Warn(std::string_view text);

// Shows how far a long job has come, if standard error is a terminal.
class Progress {
 public:
  Progress(std::string job, std::int64_t total) : job_(std::move(job)), total_(total) {}
  Progress(const Progress&) = delete;
  ~Progress();
  void Show(std::int64_t done);
  // For a job with no known total.
  void Say(const std::string& text);

 private:
  const std::string job_;
  const std::int64_t total_;
  Instant next_ = Now() + 300ms;
  bool shown_ = false;
};

// Asks at the terminal. An empty answer gives `usual`.
Result<std::string> Ask(const std::string& prompt, const std::string& usual, bool secret = false);
// Says what is about to happen, and asks at the terminal. With none, fails and advises --yes.
Status Confirm(const std::string& what);

}  // namespace forebay::cli
