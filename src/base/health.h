// What each part of the relay is doing now. It logs each change of state, and no repeat.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "base/logging.h"
#include "storage/status.h"

namespace forebay {

enum class State {
  kOk,
  kWaiting,  // will mend itself: an outage, a full log
  kBlocked,  // needs a person; the data is held meanwhile
};

// Thread-safe.
class Health {
 public:
  using Output = std::function<void(Level, std::string_view component, std::string_view state,
                                    std::string_view message)>;
  explicit Health(Output output = LogLine) : output_(std::move(output)) {}

  // A part that starts out well and stays so says nothing, unless given a `message`.
  void Fine(const std::string& component, const std::string& message = "");
  // Unavailable, DeadlineExceeded, ResourceExhausted and Aborted mend themselves; the rest do not.
  void Trouble(const std::string& component, const Status& cause);
  // Something that happened once, such as a loss.
  void Note(Level level, const std::string& component, const std::string& message);

  State state(const std::string& component) const;

 private:
  struct Part {
    State state = State::kOk;
    std::set<Code> causes_logged;  // since it was last fine
  };

  const Output output_;
  mutable std::mutex mutex_;
  std::map<std::string, Part> parts_;
};

}  // namespace forebay
