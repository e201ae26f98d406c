// What a format of bodies declares about itself. Its own folder under formats/ supplies it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "config/column_type.h"

namespace forebay::formats {
class Reader;
}  // namespace forebay::formats

namespace forebay::config {

class Section;
struct RowShape;

// By key, those of a format's keys that differ from their defaults. They go into stored digests, so
// they must hold all that decides which records a body has, such as the text of a schema file.
using FormatOptions = std::map<std::string, std::string>;

struct Format {
  std::string name;       // the value of `format`
  std::string stored_as;  // its name in stored digests, if that is another. It must never change.
  // Only a kind of source with this raw column can have the format. Empty for any kind.
  std::string needs_column;

  std::vector<std::string> keys;  // of a source or a route, that apply only to this format
  // Reads those that are present, over what `options` has. May be null.
  void (*read_keys)(Section& section, FormatOptions& options) = nullptr;

  // The schema where the config gives none. A format that has one also gets the identity columns
  // and record_index unasked.
  std::vector<Column> columns;
  // True if fields have no names, and fill the columns in order. Null if they always have names.
  bool (*fills_by_position)(const FormatOptions& options) = nullptr;
  // What to try if a record fills no column, where the usual advice does not suit.
  std::string advice;

  // A document may hold many records: the elements of an array, or what `records` picks. Otherwise
  // each document is one record.
  bool has_nested_records = false;
  // Its reader holds the values of only one document at a time. It excludes has_nested_records.
  bool one_at_a_time = false;
  // `field_names` are for fields that have none of their own.
  std::unique_ptr<formats::Reader> (*make_reader)(
      const FormatOptions& options, const std::vector<std::string>& field_names) = nullptr;
  // The lines of TOML that would give typed rows for these decoded bodies, of which there is at
  // least one. Nothing if they are of another format. May be null.
  Result<std::optional<std::string>> (*propose)(const RowShape& shape,
                                                const std::vector<std::string>& texts) = nullptr;
};

}  // namespace forebay::config
