// A source's tags, from its `tags` table and from its `tags_file`.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/section.h"

namespace forebay::tags {

constexpr std::size_t kMaxTags = 50'000;

// What one kind's tags consist of, besides their names.
struct TagFields {
  std::vector<std::string> names;  // as keys, and as columns of the file
  std::string short_form;          // the field that `NAME = "text"` gives; may be empty
  std::vector<std::string> notes;  // columns that a file may have only for people to read
};

// One tag as it was written.
struct TagEntry {
  std::string name;
  std::map<std::string, std::string> fields;  // by their names in TagFields; none is empty
  // Notes a mistake at the tag's line.
  std::function<void(std::string_view what)> mistake;

  // Empty if it is absent.
  std::string Text(const std::string& field) const;
  // These two give nothing if the field is absent or wrong, and note the mistake if it is wrong.
  std::optional<std::int64_t> Integer(const std::string& field, config::Range range) const;
  // It may have a decimal comma, unless that could also be a separator of thousands.
  std::optional<double> Real(const std::string& field) const;
};

// Visits each tag that has a valid name of its own, in the order written. Having none is a mistake.
void ReadTagList(config::Section& section, const TagFields& fields,
                 const std::function<void(const TagEntry&)>& visit);

}  // namespace forebay::tags
