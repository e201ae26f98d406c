#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "base/buffer.h"
#include "rows/value.h"

namespace forebay::rows {

// What a rescue column holds: a JSON object of the values that no column took, by their paths.
class Rescued {
 public:
  void Clear();
  bool empty() const { return json_.size() == 0; }
  // A path that comes again gets "#2", "#3" and so on after it.
  void Add(const std::string& path, const Value& value);
  // Call it once, and only if something was added.
  std::string_view Finish();

  // Undo takes back what was added since Mark.
  std::size_t Mark() const { return json_.size(); }
  void Undo(std::size_t mark) { json_.Resize(mark); }

 private:
  Buffer json_;
  std::unordered_map<std::string, int> uses_;  // of each key
};

}  // namespace forebay::rows
