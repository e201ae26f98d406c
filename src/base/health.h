// What each part of the relay is doing now. It logs each change of state, and no repeat.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/messages.h"
#include "base/status.h"

namespace forebay {

enum class State {
  kOk,
  kWaiting,  // will mend itself: an outage, a full log
  kBlocked,  // needs a person; the data is held meanwhile
};

std::string_view NameOf(State state);

// Something that can be in trouble on its own.
struct Part {
  enum class Stage { kSource, kLog, kZerobus, kLakebase };

  Stage stage = Stage::kLog;
  std::string source;  // empty if all share it
  std::string name;
};

struct Condition {
  Part part;
  State state = State::kOk;
  std::int64_t since_us = 0;
  Status last_error;  // outlasts the trouble
  std::int64_t last_error_at_us = 0;
};

// Thread-safe.
class Health {
 public:
  using Output = std::function<void(Level, std::string_view component, std::string_view state,
                                    std::string_view message)>;

  explicit Health(Output output = WriteMessage) : output_(std::move(output)) {}

  // A part that starts out well and stays so says nothing, unless given a `message`.
  void Fine(const Part& part, const std::string& message = "");
  // Unavailable, DeadlineExceeded, ResourceExhausted and Aborted mend themselves; the rest do not.
  void Trouble(const Part& part, const Status& cause);
  // The part is no more, and neither is its trouble.
  void Forget(const Part& part);
  // Something that happened once, such as a loss.
  void Note(Level level, const std::string& component, const std::string& message);

  State state(const Part& part) const;
  // Of every part that has reported.
  std::vector<Condition> Conditions() const;

 private:
  struct Entry {
    Condition condition;
    std::set<Code> causes_logged;  // since it was last fine
  };

  const Output output_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;  // by name
};

}  // namespace forebay
