#include "relay/intake/describe_queue.h"

#include <algorithm>

namespace forebay::relay {
namespace {

constexpr std::size_t kAtOnce = 8;

}  // namespace

void DescribeQueue::AddUrgent(const std::string& partition) {
  if (is_urgent_.insert(partition).second) urgent_.push_back(partition);
}

void DescribeQueue::AddRoutine(const std::set<std::string>& reading, std::size_t most) {
  if (!routine_.empty()) return;
  auto next = reading.upper_bound(last_routine_);
  while (routine_.size() < std::min(most, reading.size())) {
    if (next == reading.end()) next = reading.begin();
    routine_.push_back(last_routine_ = *next++);
  }
}

std::vector<std::string> DescribeQueue::Next() {
  std::set<std::string> chosen;
  // One place is kept for a routine partition, so that urgent ones cannot starve those.
  for (; !urgent_.empty() && chosen.size() < kAtOnce - (routine_.empty() ? 0 : 1);
       urgent_.pop_front()) {
    is_urgent_.erase(urgent_.front());
    chosen.insert(urgent_.front());
  }
  for (; !routine_.empty() && chosen.size() < kAtOnce; routine_.pop_front())
    chosen.insert(routine_.front());
  return {chosen.begin(), chosen.end()};
}

}  // namespace forebay::relay
