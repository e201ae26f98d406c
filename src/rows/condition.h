#pragma once

#include <vector>

#include "config/row_shape.h"
#include "rows/facts.h"
#include "rows/path_lookup.h"

namespace forebay::rows {

// Tests `when` or `drop_when`. A value matches if it is written the same, or is the same number.
class Condition {
 public:
  // `entries` must outlive it. `records` is the path that picks the records to be tested.
  Condition(const config::Comparisons& entries, const std::optional<config::JsonPath>& records);

  bool reads_body() const { return !paths_.empty(); }

  // Call it once for each event, before the others.
  void Open(Facts& facts);
  // For a condition that does not read the body.
  bool HoldsForEvent() const { return facts_hold_; }
  bool Holds(Splitter& splitter, std::size_t record);
  // For a document that has no record. It may be null.
  bool HoldsForDocument(Splitter& splitter, const Value* document);

 private:
  struct PathTest {
    const config::Comparison& entry;
    PathLookup lookup;

    bool Matches() const;
  };

  const config::Comparisons& entries_;
  std::vector<PathTest> paths_;
  bool facts_hold_ = false;
};

}  // namespace forebay::rows
