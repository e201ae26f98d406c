// A program that this process has started, with no shell and no input. For one thread.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/status.h"

namespace forebay::remote {

class Child {
 public:
  // The first of `command` is the program's path. Output past `max_output_bytes` is dropped.
  static Result<std::unique_ptr<Child>> Start(std::vector<std::string> command,
                                              std::size_t max_output_bytes);
  Child(const Child&) = delete;
  // Kills it, if it still runs.
  ~Child();

  // Reads its output for about `time`. Once it has ended, it returns the exit status, or 128 plus
  // the number of the signal that ended it.
  std::optional<int> Wait(Duration time);
  // Both streams, as they came.
  const std::string& output() const { return output_; }
  bool output_is_cut() const { return output_is_cut_; }

 private:
  Child(pid_t pid, Descriptor pipe, std::size_t max_output_bytes)
      : pid_(pid), pipe_(std::move(pipe)), max_output_bytes_(max_output_bytes) {}

  const pid_t pid_;
  Descriptor pipe_;
  const std::size_t max_output_bytes_;
  std::string output_;
  bool output_is_cut_ = false;
  std::optional<int> status_;
};

// The path by which this program can be started again.
std::string PathOfThisProgram();

}  // namespace forebay::remote
