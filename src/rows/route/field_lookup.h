#pragma once

#include <string>

#include "rows/route/path_lookup.h"

namespace forebay::rows {

// Finds the value of a column that has one path, or several whose values are joined by a space.
class FieldLookup {
 public:
  FieldLookup(const config::JsonPath& path, const std::vector<config::JsonPath>& more_paths,
              const std::optional<config::JsonPath>& records);

  // These are as in PathLookup.
  Status Find(Splitter& splitter, std::size_t record);
  Status FindInDocument(Splitter& splitter, const Value* document);
  std::span<const Value* const> found() const;
  const Value* value() { return joins() ? joined_if_any_ : parts_.front().value(); }
  void AddTaken(std::vector<const Value*>& taken) const;
  void FreeScratch();

  bool joins() const { return parts_.size() > 1; }
  // True if it takes a value from inside the record.
  bool within_record() const { return within_record_; }
  // Why the value cannot be trusted. Null if it can.
  const char* flaw(bool as_string) const;

 private:
  void Join();

  std::vector<PathLookup> parts_;
  bool within_record_ = false;
  std::string text_;
  Value joined_;
  const Value* joined_if_any_ = nullptr;
  bool lacks_a_part_ = false;
  bool has_large_part_ = false;
};

}  // namespace forebay::rows
