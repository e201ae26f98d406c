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
  // True if the list that [#] indexes is not as long as the record's own. Nothing is found then.
  bool lengths_differ() const { return lengths_differ_; }
  // Appends the values that a column uses up by taking this path.
  void AddTaken(std::vector<const Value*>& taken) const;
  // What was found, as an array if the path has a wildcard. Null if nothing was found.
  const Value* value();
  // Forgets the results, if they take much memory.
  void FreeScratch();

 private:
  Status FindFrom(Splitter& splitter, const Value* start);
  Status FindPartners(Splitter& splitter, Splitter::Place place);
  void ReplaceByKeys();

  std::optional<int> level_;  // the ancestor that the steps start from, if not from the record
  std::vector<config::PathStep> steps_;
  std::optional<std::vector<config::PathStep>> steps_after_own_index_;
  bool gives_key_;
  bool from_document_ = false;
  bool collects_ = false;

  // Many records share an ancestor, so its result is kept.
  std::pair<std::uint64_t, const Value*> start_;
  Status status_;
  std::vector<const Value*> found_;
  std::vector<Value> collected_;
  std::vector<Value> keys_;
  // For [#]: the lists that `steps_` lead to, and the items of each in turn.
  std::vector<const Value*> lists_;
  std::vector<const Value*> items_;
  bool lengths_differ_ = false;
};

}  // namespace forebay::rows
