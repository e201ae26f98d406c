// Writes the fields of a body as columns. A failure names the column and quotes nothing.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "config/row_shape.h"
#include "rows/json_reader.h"
#include "rows/record_writer.h"
#include "rows/scalars.h"

namespace forebay::rows {

// How one body differed from the columns.
struct Drift {
  std::int64_t missing = 0;
  std::int64_t unknown = 0;
  const Slot* a_missing_column = nullptr;
};

class Converter {
 public:
  // `rules` and `writer` must outlive it.
  Converter(const config::TimeRules& rules, RecordWriter& writer, bool rescue)
      : rules_(rules), writer_(writer), rescue_(rescue) {}

  void BeginRow();
  // Matches the members of `object` by name to the first `count` columns of `row`.
  Status Members(const Slot& row, std::size_t count, const Value& object);
  Status Column(const Slot& slot, const Value& value);

  const Drift& drift() const { return drift_; }
  // The row's unknown fields as a JSON object, by their paths. Call it once, if there were any.
  std::string_view FinishRescued();

 private:
  Status Write(const Slot& slot, const Value& value);
  Status WriteScalar(const Slot& slot, const Value& value);
  Status WriteVariant(const Slot& slot, const Value& value);
  Status WriteContainer(const Slot& slot, const Value& value);
  Status WriteEntries(const Slot& map, const Value& object);
  Status WriteItem(const Slot& slot, const Value& value);
  void OnUnknown(const Slot& parent, const Value& member);
  TimeHints HintsFor(const Slot& slot) const;

  const config::TimeRules& rules_;
  RecordWriter& writer_;
  const bool rescue_;
  Drift drift_;
  Buffer rescued_;
  Buffer scratch_;
  std::vector<char> seen_;  // a range of this for each struct being written
  // For JSON inside a string, which may hold more of the same.
  std::deque<JsonReader> readers_;
  std::size_t readers_in_use_ = 0;
};

}  // namespace forebay::rows
