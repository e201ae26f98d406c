#pragma once

#include <optional>
#include <vector>

#include "config/json_path.h"
#include "rows/route/splitter.h"

namespace forebay::rows {

// Finds what one path leads to, for record after record.
//
// Where a path from `$` begins as `records` does, those wildcards stand for the elements that the
// record is inside. So with records = "$.a[*].b[*]", "$.a[*].id" is the id of the record's own `a`.
class PathLookup {
 public:
  PathLookup(const config::JsonPath& path, const std::optional<config::JsonPath>& records);

  // True if it looks only inside the record.
  bool within_record() const { return !level_; }

  // The results last until the next call. A bad record has nothing inside it. It fails if the event
  // gives a name of the path twice.
  Status Find(Splitter& splitter, std::size_t record);
  // Finds the path in a document that has no record.
  Status FindInDocument(Splitter& splitter, const Value* document);
  const std::vector<const Value*>& found() const { return found_; }
  // What was found, as an array if the path has a wildcard. Null if nothing was found.
  const Value* value();
  // Forgets the results, if they take much memory.
  void FreeScratch();

 private:
  Status FindFrom(Splitter& splitter, const Value* start);

  std::optional<int> level_;  // the ancestor that the steps start from, if not from the record
  std::vector<config::PathStep> steps_;
  bool from_document_ = false;
  bool collects_ = false;

  // Many records share an ancestor, so its result is kept.
  std::pair<std::uint64_t, const Value*> start_;
  Status status_;
  std::vector<const Value*> found_;
  std::vector<Value> collected_;
};

}  // namespace forebay::rows
