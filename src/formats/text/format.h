// Delimited text, as in CSV: each line is a record.
#pragma once

#include "config/format.h"

namespace forebay::formats {

config::Format TextFormat();

// Any bytes can be cut into lines, and some of those would pass for values. So a body that has NULs
// must at least begin with a line of text.
bool BeginsAsText(std::string_view body);

// True for a number or a time, which no column is named.
bool IsReading(std::string_view field);

struct TextOptions {
  std::string field_delimiter = ",";
  bool header = false;
  std::int64_t skip_lines = 0;
  std::int64_t skip_lines_after_header = 0;
  std::string comment_prefix;

  static TextOptions From(const config::FormatOptions& options);
  config::FormatOptions ToOptions() const;
};

}  // namespace forebay::formats
