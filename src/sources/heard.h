#pragma once

#include <string>
#include <vector>

namespace forebay::sources {

// The events that `forebay init` has heard, as the log would hold them.
class Heard {
 public:
  void Add(std::string event) {
    if (enough()) return;
    bytes_ += events_.emplace_back(std::move(event)).size();
  }
  bool enough() const { return events_.size() >= kEnoughEvents || bytes_ >= kEnoughBytes; }
  const std::vector<std::string>& events() const { return events_; }

 private:
  static constexpr std::size_t kEnoughEvents = 1000;
  static constexpr std::size_t kEnoughBytes = 4 << 20;

  std::vector<std::string> events_;
  std::size_t bytes_ = 0;
};

}  // namespace forebay::sources
