#include "base/health.h"

namespace forebay {

void Health::Fine(const std::string& component, const std::string& message) {
  const std::scoped_lock lock(mutex_);
  const auto [part, first] = parts_.try_emplace(component);
  if (first ? message.empty() : part->second.state == State::kOk) return;
  part->second = {};
  output_(Level::kInfo, component, "ok", message.empty() ? "working again" : message);
}

void Health::Trouble(const std::string& component, const Status& cause) {
  const Code code = cause.code();
  const bool passing = code == Code::kUnavailable || code == Code::kDeadlineExceeded ||
                       code == Code::kResourceExhausted || code == Code::kAborted;
  const std::scoped_lock lock(mutex_);
  Part& part = parts_[component];
  part.state = passing ? State::kWaiting : State::kBlocked;
  if (!part.causes_logged.insert(code).second) return;
  output_(passing ? Level::kWarning : Level::kError, component, passing ? "waiting" : "blocked",
          Message(cause));
}

void Health::Note(Level level, const std::string& component, const std::string& message) {
  output_(level, component, "", message);
}

State Health::state(const std::string& component) const {
  const std::scoped_lock lock(mutex_);
  const auto part = parts_.find(component);
  return part == parts_.end() ? State::kOk : part->second.state;
}

}  // namespace forebay
