#pragma once

#include <map>
#include <set>
#include <string>

#include "config/row_shape.h"
#include "rows/propose/seen_values.h"

namespace forebay::rows {

// Writes the config keys for the values that a sample has shown, as TOML.
class MappingText {
 public:
  // Columns get other names than those that `shape` has around the body. With `flatten`, each value
  // inside a nested object gets a column.
  explicit MappingText(const config::RowShape& shape, bool flatten = true);

  void Set(const std::string& key, const std::string& value);
  // Adds columns for the values at `path`. What lies on the way to `records` is left out.
  void AddColumns(const SeenValues& seen, const config::JsonPath& path,
                  const config::JsonPath* records = nullptr);
  std::string Finish() const;

 private:
  void AddColumn(const SeenValues& seen, const config::JsonPath& path);
  std::string NewName(const config::JsonPath& path);
  // It notes the keys that the type needs.
  std::string TypeOf(const SeenValues& seen, const std::string& column);
  std::string TypeOfTimes(const SeenValues& seen);

  const bool flatten_;
  std::set<std::string> names_;  // in lower case
  std::string settings_;
  std::string schema_;
  std::string fields_;
  std::map<std::string, std::string> needed_;  // the rest of each line, by key
};

}  // namespace forebay::rows
