#include "base/health.h"

#include <array>

#include "base/clock.h"

namespace forebay {

std::string_view NameOf(State state) {
  if (state == State::kOk) return "ok";
  return state == State::kWaiting ? "waiting" : "blocked";
}

std::string_view NameOf(Part::Kind kind) {
  constexpr std::array kNames = {"other",       "log_writes", "log_upkeep",       "volume",
                                 "room",        "stream",     "lane_delivery",    "pause",
                                 "data_budget", "eviction",   "refused_requests", "heartbeats"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void Health::Fine(const Part& part, const std::string& message) {
  const MutexLock lock(mutex_);
  const auto [entry, first] = entries_.try_emplace(part.name);
  Condition& condition = entry->second.condition;
  if (!first && condition.state == State::kOk) return;
  condition.part = part;
  condition.state = State::kOk;
  condition.since_us = SystemClock().WallMicros();
  entry->second.causes_printed.clear();
  if (first && message.empty()) return;
  output_(Level::kInfo, part.name, NameOf(State::kOk), message.empty() ? "working again" : message);
}

void Health::Trouble(const Part& part, const Status& cause) {
  const Code code = cause.code();
  const bool passing = code == Code::kUnavailable || code == Code::kDeadlineExceeded ||
                       code == Code::kResourceExhausted || code == Code::kAborted;
  const std::int64_t now_us = SystemClock().WallMicros();
  const MutexLock lock(mutex_);
  Entry& entry = entries_[part.name];
  const bool was_fine = entry.condition.state == State::kOk;
  entry.condition = {part, passing ? State::kWaiting : State::kBlocked,
                     was_fine ? now_us : entry.condition.since_us, cause, now_us};
  if (!entry.causes_printed.insert(code).second) return;
  output_(passing ? Level::kWarning : Level::kError, part.name, NameOf(entry.condition.state),
          Message(cause));
}

void Health::Forget(const Part& part) {
  const MutexLock lock(mutex_);
  entries_.erase(part.name);
}

void Health::ForgetSource(const std::string& source) {
  const MutexLock lock(mutex_);
  std::erase_if(entries_,
                [&](const auto& entry) { return entry.second.condition.part.source == source; });
}

void Health::Note(Level level, const std::string& component, const std::string& message) {
  output_(level, component, "", message);
}

State Health::state(const Part& part) const {
  const MutexLock lock(mutex_);
  const auto entry = entries_.find(part.name);
  return entry == entries_.end() ? State::kOk : entry->second.condition.state;
}

std::vector<Condition> Health::Conditions() const {
  const MutexLock lock(mutex_);
  std::vector<Condition> conditions;
  conditions.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) conditions.push_back(entry.condition);
  return conditions;
}

}  // namespace forebay
