// A tags_file: CSV as a spreadsheet saves it, with a header and then a line for each tag.
#pragma once

#include "sources/kind.h"
#include "sources/tags/tag_list.h"

namespace forebay::tags {

// Visits each line that is neither empty nor a comment, with its number from 1. It fails if the
// file as a whole cannot be read, or lists no tag.
Status ParseTagsFile(std::string bytes, const TagFields& fields,
                     const std::function<void(std::int64_t line, Result<TagEntry> tag)>& visit);

// One line of such a file. No cell can drive a terminal, or be taken for a formula.
std::string TagsFileLine(const std::vector<std::string>& cells);

// Writes the lines that `list` gives, the header first, to a file that must not exist yet. A
// failure leaves no file. Returns the number of tags.
Result<std::int64_t> WriteTagsFile(const std::filesystem::path& file,
                                   const std::function<Status(const sources::OnBrowsed&)>& list);

}  // namespace forebay::tags
