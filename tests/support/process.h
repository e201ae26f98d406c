#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

namespace forebay::testing {

using Strings = std::vector<std::string>;

struct Launch {
  Strings command;
  std::string output;           // a file, appended to
  std::string errors = output;  // likewise
  std::string input = "/dev/null";
  Strings environment;  // NAME=value; PATH is the only variable inherited
};

// A child that is killed when this is destroyed, or when the test itself dies.
class Process {
 public:
  explicit Process(const Launch& launch);
  Process(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  void Signal(int signal);
  // The exit status, or 128 plus the signal that ended it.
  int Wait();
  int Stop(int signal = SIGTERM) {
    Signal(signal);
    return Wait();
  }

 private:
  pid_t pid_;
  std::optional<int> status_;
};

struct Outcome {
  int status = 0;
  std::string output;
  std::string errors;
};

Outcome RunToEnd(const Strings& command, const std::string& input = "",
                 const Strings& environment = {});

// A loopback port that nothing listens on, and that no other test will be given.
int FreePort();

}  // namespace forebay::testing
