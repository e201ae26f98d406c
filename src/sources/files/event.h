// How the log holds a record of a file, or a whole one.
#pragma once

#include <string>
#include <string_view>

#include "rows/envelope.h"

namespace forebay::files {

struct FileEvent {
  std::string_view run_id;
  std::string_view path;
  std::string_view charset;  // by the file's byte order mark, if it has one
  std::string_view head;     // in the file's charset, as is the body
  bool is_excerpt = false;   // otherwise the body begins at the top of the file
  bool unzipped = false;
  bool unfinished = false;  // it may be only the first or the last part of its line
  std::int64_t line = 0;    // where the body begins, from 1; 0 for a whole file
  std::string_view body;
};

std::string Encode(const FileEvent& event);
// The result points into `stored`.
Result<FileEvent> Decode(std::string_view stored);

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& shape);

}  // namespace forebay::files
