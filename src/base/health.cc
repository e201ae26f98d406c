#include "base/health.h"

#include <algorithm>
#include <array>

#include "base/time_text.h"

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

Health::Watch::Watch(Health& health, Part part, std::string complaint,
                     const std::atomic<Instant>& since)
    : health_(health), part_(std::move(part)), complaint_(std::move(complaint)), since_(since) {
  const MutexLock lock(health_.mutex_);
  health_.watches_.push_back(this);
}

Health::Watch::~Watch() {
  const MutexLock lock(health_.mutex_);
  std::erase(health_.watches_, this);
}

void Health::Fine(const Part& part, const std::string& message) {
  const MutexLock lock(mutex_);
  const auto [entry, first] = entries_.try_emplace(part.key());
  Condition& condition = entry->second.condition;
  if (!first && condition.state == State::kOk) return;
  condition.part = part;
  condition.state = State::kOk;
  entry->second.since = PastMoment(clock_);
  entry->second.causes_printed.clear();
  if (first && message.empty()) return;
  output_(Level::kInfo, part.name, NameOf(State::kOk), message.empty() ? "working again" : message);
}

void Health::Trouble(const Part& part, const Status& cause) {
  const Code code = cause.code();
  const bool passing = code == Code::kUnavailable || code == Code::kDeadlineExceeded ||
                       code == Code::kResourceExhausted || code == Code::kAborted;
  const MutexLock lock(mutex_);
  Entry& entry = entries_[part.key()];
  entry.last_error_at = PastMoment(clock_);
  if (entry.condition.state == State::kOk) entry.since = entry.last_error_at;
  entry.condition = {
      .part = part, .state = passing ? State::kWaiting : State::kBlocked, .last_error = cause};
  if (!entry.causes_printed.insert(code).second) return;
  output_(passing ? Level::kWarning : Level::kError, part.name, NameOf(entry.condition.state),
          Message(cause));
}

void Health::Forget(const Part& part) {
  const MutexLock lock(mutex_);
  entries_.erase(part.key());
}

void Health::ForgetSource(const std::string& source, const std::optional<std::string>& route) {
  const MutexLock lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) {
    const Part& part = entry.second.condition.part;
    return part.source == source && (!route || part.route == route);
  });
}

void Health::Note(Level level, const std::string& component, const std::string& message) {
  output_(level, component, "", message);
}

State Health::state(const Part& part) const {
  const MutexLock lock(mutex_);
  const auto entry = entries_.find(part.key());
  return entry == entries_.end() ? State::kOk : entry->second.condition.state;
}

std::vector<Condition> Health::Conditions() const {
  const MutexLock lock(mutex_);
  std::vector<Condition> conditions;
  conditions.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) {
    Condition& condition = conditions.emplace_back(entry.condition);
    condition.since_us = entry.since.WallMicros(clock_);
    if (!condition.last_error.ok())
      condition.last_error_at_us = entry.last_error_at.WallMicros(clock_);
  }
  std::ranges::sort(conditions, {},
                    [](const Condition& each) { return std::string_view(each.part.name); });
  for (Watch* watch : watches_) AddIfOverdue(*watch, conditions);
  return conditions;
}

void Health::AddIfOverdue(Watch& watch, std::vector<Condition>& conditions) const {
  const std::string& name = watch.part_.name;
  const auto reported = std::ranges::find(conditions, watch.part_.key(),
                                          [](const Condition& each) { return each.part.key(); });
  // A part that has named a fault of its own says more than that it is waiting.
  const bool in_trouble = reported != conditions.end() && reported->state != State::kOk;
  const Instant since = watch.since_;
  const Instant now = clock_.Now();
  if (in_trouble || since > now - Watch::kPatience) {
    if (std::exchange(watch.overdue_since_, std::nullopt) && !in_trouble)
      output_(Level::kInfo, name, NameOf(State::kOk), "working again");
    return;
  }
  const Status cause =
      Fail(Code::kDeadlineExceeded, "{} for {}", watch.complaint_, FormatSpan(Micros(now - since)));
  if (!watch.overdue_since_) {
    watch.overdue_since_ = PastMoment(clock_, now - since);
    output_(Level::kWarning, name, NameOf(State::kWaiting), Message(cause));
  }
  (reported == conditions.end() ? conditions.emplace_back() : *reported) =
      Condition{watch.part_, State::kWaiting, watch.overdue_since_->WallMicros(clock_), cause,
                clock_.WallMicros()};
}

}  // namespace forebay
