// What a format of bodies declares about itself. Its own folder under formats/ supplies it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "config/column_type.h"
#include "config/reducing.h"

namespace forebay::formats {
class Cutter;
class Reader;
struct Sampled;
}  // namespace forebay::formats

namespace forebay::config {

class Section;

// By key, those of a format's keys that differ from their defaults. They go into stored digests, so
// they must hold all that decides which records a body has, such as the text of a schema file.
using FormatOptions = std::map<std::string, std::string>;

// What a source's config says about the names of fields.
struct FieldNames {
  std::vector<std::string> in_order;  // for fields that have none of their own
  std::set<std::string> wanted;       // in lower case: those that some column or condition reads
};

struct Format {
  std::string name;       // the value of `format`
  std::string stored_as;  // its name in stored digests, if that is another. It must never change.
  // Only a kind of source with this raw column can have the format. Empty for any kind.
  std::string needs_column;
  // Its kind of source supplies it, and has no other. It reads Hints::records, and not the body.
  bool is_kinds_own = false;

  std::vector<std::string> keys;  // of a source or a route, that apply only to this format
  // Reads those that are present, over what `options` has. May be null.
  void (*read_keys)(Section& section, FormatOptions& options) = nullptr;

  // The schema where the config gives none. A format that has one also gets the identity columns
  // and record_index unasked.
  std::vector<Column> columns;
  // For a kind's own format: the fields that its records have besides those. They have no others.
  std::vector<std::string> optional_fields;
  // By the name of one of `columns`, all the values that it can have.
  std::map<std::string, std::vector<std::string>> choices;
  UsualSeries series;
  // True if fields have no names, and fill the columns in order. Null if they always have names.
  bool (*fills_by_position)(const FormatOptions& options) = nullptr;
  // What to try if a record fills no column, where the usual advice does not suit.
  std::string advice;

  // A document may hold many records: the elements of an array, or what `records` picks. Otherwise
  // each document is one record.
  bool has_nested_records = false;
  // A document is one value with no name, which fills the column of a schema that has only one.
  bool has_bare_values = false;
  // Its reader holds the values of only one document at a time. It excludes has_nested_records.
  bool one_at_a_time = false;
  std::unique_ptr<formats::Reader> (*make_reader)(const FormatOptions& options,
                                                  const FieldNames& names) = nullptr;

  // The values of its keys that would read a sample of at least one event, starting from those that
  // are `configured`. NotFound if the sample is of another format. May be null.
  Result<FormatOptions> (*recognise)(const FormatOptions* configured,
                                     const std::vector<formats::Sampled>& sample) = nullptr;
  // The events that a file holds, for `send` and `--sample`. Null if a file is one event.
  std::vector<std::string_view> (*events_of_file)(const FormatOptions& options,
                                                  std::string_view file) = nullptr;
  // For a file that is read a part at a time. Null if only all of a file can be decoded.
  std::unique_ptr<formats::Cutter> (*make_cutter)(const FormatOptions& options,
                                                  const FieldNames& names) = nullptr;
  // Those of its keys that name a file, whose content is what the options hold.
  std::vector<std::string> file_keys;
};

}  // namespace forebay::config
