// Writes the fields of a body as columns. A failure names the column and quotes nothing.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "config/row_shape.h"
#include "formats/nested_json.h"
#include "rows/column_rules.h"
#include "rows/convert/local_times.h"
#include "rows/convert/rescue.h"
#include "rows/convert/row_growth.h"
#include "rows/write/record_writer.h"

namespace forebay::rows {

// How one record differed from the columns.
struct Drift {
  std::int64_t missing = 0;
  std::int64_t unknown = 0;
  std::int64_t bad_values = 0;  // that became NULL
  const Slot* a_missing_column = nullptr;
};

class Converter {
 public:
  // `rules` and `writer` must outlive it.
  // With `fixed_fields`, a field that has no column was left out on purpose, and is not counted.
  Converter(const config::ValueRules& rules, RecordWriter& writer, bool rescue, bool fixed_fields)
      : rules_(rules), writer_(writer), rescue_(rescue), fixed_fields_(fixed_fields) {}

  // Without `local_times`, a time that the clocks showed twice is refused.
  void BeginRow(LocalTimes* local_times = nullptr);
  // Values that paths have `taken` for other columns are not unknown. Those that are `claimed` fill
  // no column by a name in another letter case. Both are sorted by address, and last for the row.
  void SetTaken(std::span<const Value* const> taken, std::span<const Value* const> claimed,
                const formats::NestedJson& json) {
    json_ = &json;
    taken_ = taken;
    claimed_ = claimed;
  }
  // Matches the members of `record` by name to the first `count` columns of `row`, and returns how
  // many matched.
  Result<std::size_t> Members(const Slot& row, std::size_t count, const Value& record);
  // A value of the body, which may be null. on_bad_value applies to it. If it is `kept_as_text` by
  // another column, nothing is lost when it becomes NULL.
  Status Field(const Slot& slot, const Value* value, bool kept_as_text = false);
  // In place of Field, for a value that cannot be trusted.
  Status Flawed(const Slot& slot, std::string_view why);
  // A value from outside the body.
  Status Column(const Slot& slot, const Value& value);
  // For a value that no column has the name of. `path` is its key in the rescue column.
  void OnUnknown(std::string_view path, const Value& value);

  // Between rows: frees what a large value may have left behind.
  void FreeScratch();

  const Drift& drift() const { return drift_; }
  // True if the row had a value that another type in the table might have taken.
  bool type_was_too_narrow() const { return type_was_too_narrow_; }
  Rescued& rescued() { return rescued_; }

 private:
  Status Write(const Slot& slot, const Value& value);
  Status WriteScalar(const Slot& slot, const Value& value);
  Status WriteVariant(const Slot& slot, const Value& value);
  Status WriteContainer(const Slot& slot, const Value& value);
  Status WriteEntries(const Slot& map, const Value& object);
  Status WriteItem(const Slot& slot, const Value& value);
  Status WriteElements(const Slot& array, const Value& value);
  Status WriteNumber(const Slot& slot, const Value& value, std::string_view text);
  Status WriteNumberInText(const Slot& slot, const Value& value, std::string_view text);
  Status Present(const Slot& slot, const Value& value, bool kept_as_text = false);
  Status BodyValue(const Slot& slot, const Value& value);
  Status WriteElement(const Slot& slot, const Value& element);
  bool HasNoValue(const Slot& slot, const Value& value);
  // Null if the member fills none of the first `count` columns. `base` is their range of `seen_`.
  const Slot* ColumnFor(const Slot& row, std::size_t count, std::size_t base, const Value& record,
                        const Value& member);
  void OnUnknown(const Value& member);
  // Each extends `path_`, and returns its length before.
  std::size_t Enter(std::string_view name);
  std::size_t Enter(std::size_t index);
  void Leave(std::size_t length) {
    if (rescue_) path_.resize(length);
  }
  const ColumnRules& RulesFor(const Slot& slot);
  Result<std::int64_t> ToTimestamp(const Slot& slot, std::string_view text, const TimeHints& hints);
  Status WriteBinary(const Slot& slot, const Value& value, std::string_view text);

  const config::ValueRules& rules_;
  RecordWriter& writer_;
  const bool rescue_;
  const bool fixed_fields_;
  LocalTimes* local_times_ = nullptr;
  RowGrowth growth_;
  Drift drift_;
  bool type_was_too_narrow_ = false;
  Rescued rescued_;
  std::string path_;  // of the value being written, if there is a rescue column
  Buffer scratch_;
  std::vector<std::optional<ColumnRules>> rules_by_slot_;
  std::span<const Value* const> taken_;
  std::span<const Value* const> claimed_;
  const formats::NestedJson* json_ = nullptr;  // which the paths have led into
  struct Seen {
    bool filled = false;
    std::optional<bool> named_exactly;  // by some member, once that has been looked up
  };
  std::vector<Seen> seen_;  // a range of this for each struct being written
  // For JSON inside a string, which may hold more of the same.
  std::deque<formats::JsonReader> readers_;
  std::size_t readers_in_use_ = 0;
  std::size_t nested_text_bytes_ = 0;  // that they have read for this row
};

}  // namespace forebay::rows
