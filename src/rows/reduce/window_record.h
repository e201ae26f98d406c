// Turns a window into a record whose fields have the names of its row's columns.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "config/row_shape.h"
#include "relay/reduce/window_row.h"
#include "rows/value.h"

namespace forebay::rows {

class WindowRecord {
 public:
  // `shape` must have a window.
  explicit WindowRecord(const config::RowShape& shape);

  // It lasts until the next call.
  const Value& Of(const relay::WindowRow& window, std::optional<std::int32_t> numbering = {});

 private:
  struct Names {
    std::string min;
    std::string max;
    std::string mean;
    std::string last;
    std::string count;
  };

  void Add(std::string_view name, const relay::Cell& cell);

  const std::int64_t seconds_;
  const bool has_numbering_;
  // Empty for a column that the row has from its first sample's event.
  std::vector<std::string> key_;
  std::vector<Names> values_;
  std::vector<Value> record_;
  std::deque<std::string> texts_;
};

}  // namespace forebay::rows
