#pragma once

#include <map>
#include <set>
#include <string>

#include "config/row_shape.h"
#include "rows/propose/seen_values.h"

namespace forebay::rows {

// Chooses a column for each place where a sample had values, and writes those keys as TOML.
class MappingText {
 public:
  // Columns get other names than those that are `taken`. `rules` are what the config already says.
  // A column among `kept` keeps its type of number or boolean, whatever the sample has.
  MappingText(const std::vector<std::string>& taken, const config::ValueRules& rules,
              std::vector<config::Column> kept);

  void Set(const std::string& key, const std::string& value);
  // Adds a column for the values at `path`, or for each value inside them if they are objects. What
  // lies on the way to any of `elsewhere` is left out.
  void AddColumns(const SeenValues& seen, const config::JsonPath& path,
                  const std::vector<config::JsonPath>& elsewhere = {});
  // With no `name`, it is named after its path.
  void AddColumn(const SeenValues& seen, const config::JsonPath& path,
                 const std::string& name = "");
  // From now on, every column gets a path, even one that has the name of its field.
  void AlwaysWritePaths() { always_paths_ = true; }

  // Makes a column one of strings. False if there is no such column, or if it is that already.
  bool KeepAsText(const std::string& name);
  bool empty() const { return columns_.empty(); }
  std::string Finish() const;

 private:
  struct Column {
    std::string name;
    config::JsonPath path;
    SeenValues seen;
    bool as_text = false;
  };
  // What the types need besides themselves.
  struct Needs {
    bool decimal_comma = false;
    bool point_is_decimal = true;
    double latest_s = 0;  // of the times that are written out
    std::optional<DateOrder> date_order;
    std::map<std::string, std::string> lines;  // the rest of each, by its key
  };

  std::string NewName(const config::JsonPath& path, const std::string& wanted);
  // Empty unless the column is among `kept_`, as one of numbers or booleans.
  std::string KeptType(const std::string& name) const;
  std::string TypeOf(const Column& column, Needs& needs) const;
  std::string TypeOfTimes(const SeenValues& seen, Needs& needs) const;

  const config::ValueRules& rules_;
  const std::vector<config::Column> kept_;
  std::set<std::string> names_;  // in lower case
  std::string settings_;
  std::vector<Column> columns_;
  bool always_paths_ = false;
  bool has_semicolons_ = false;  // as where the comma marks decimals, and the point thousands
};

// As a string of TOML in which no variable is filled in.
std::string TomlString(std::string text);

}  // namespace forebay::rows
