// The partitions that the hub should be asked about, in turn. Each costs a call, and the hub allows
// few calls a second, so a large hub is described a few partitions at a time.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

namespace forebay::relay {

class DescribeQueue {
 public:
  // Reading waits for this one.
  void AddUrgent(const std::string& partition);
  // Adds up to `most` of `reading`, going on from where the last call ended.
  void AddRoutine(const std::set<std::string>& reading, std::size_t most);

  // Removes and returns the next few.
  std::vector<std::string> Next();

 private:
  std::deque<std::string> urgent_;
  std::set<std::string> is_urgent_;
  std::deque<std::string> routine_;
  std::string last_routine_;
};

}  // namespace forebay::relay
