#include "sources/tags/tags_file.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "formats/reader.h"
#include "formats/text/text_reader.h"

namespace forebay::tags {
namespace {

constexpr int kMostTitleLines = 100;
constexpr std::string_view kNameColumn = "tag";

using Cells = std::vector<std::string>;

// Without the empty cells at the end.
Result<Cells> CellsOf(formats::TextReader& reader, std::string_view line) {
  ASSIGN_OR_RETURN(const formats::Value* row, reader.Read(line, {}));
  Cells cells;
  for (const formats::Value* cell = row->first_child(); cell != row->next(); ++cell)
    cells.emplace_back(cell->text);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

Cells AsColumns(Cells cells) {
  for (std::string& cell : cells) {
    cell = ReplaceAll(ReplaceAll(Lower(Trim(cell)), " ", "_"), "-", "_");
    if (cell == "name" || cell == "tag_name") cell = kNameColumn;
  }
  return cells;
}

struct Header {
  std::string delimiter;
  Cells columns;
  std::int64_t line = 0;
};

// Takes the header, and any titles above it, off `rest`.
Result<Header> TakeHeader(std::string_view& rest, const TagFields& fields) {
  for (std::int64_t line = 1; line <= kMostTitleLines && !rest.empty(); ++line) {
    const std::string_view text = formats::TakePlainLine(rest);
    for (const char* delimiter : {",", ";", "\t", "|"}) {
      formats::TextReader reader(delimiter);
      const Cells columns = AsColumns(CellsOf(reader, text).value_or(Cells()));
      if (std::ranges::count(columns, kNameColumn) > 0 &&
          std::ranges::find_first_of(columns, fields.names) != columns.end())
        return Header{delimiter, columns, line};
    }
  }
  return Invalid("it has no header, which is a line that names the column tag and some of: " +
                 Join(fields.names, ", "));
}

bool IsForPeople(const std::string& column, const TagFields& fields) {
  const Cells usual = {"comment", "comments", "description", "note", "notes", "remark", "remarks"};
  return column.starts_with('#') || std::ranges::count(usual, column) > 0 ||
         std::ranges::count(fields.notes, column) > 0;
}

// A misspelt column that was passed over could leave every value unscaled.
Status CheckColumns(const Cells& columns, const TagFields& fields) {
  for (const std::string& column : columns) {
    if (column.empty() || IsForPeople(column, fields)) continue;
    if (column != kNameColumn && std::ranges::count(fields.names, column) == 0)
      return Fail(Code::kInvalidArgument,
                  "unknown column {}; did you mean {}? Begin its name with # to keep it as a note",
                  column, Nearest(column, fields.names));
    if (std::ranges::count(columns, column) > 1)
      return Fail(Code::kInvalidArgument, "two columns are named {}", column);
  }
  return Ok();
}

Result<TagEntry> EntryOf(const Cells& cells, const Cells& columns, const TagFields& fields) {
  TagEntry entry;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    // A data frame saves its index as a first column with no name.
    if (i >= columns.size() || (i > 0 && columns[i].empty()))
      return Fail(Code::kInvalidArgument,
                  "cell {} is under no column; a cell that holds the separator needs quotes",
                  i + 1);
    if (columns[i] == kNameColumn) {
      entry.name = Trim(cells[i]);
    } else if (!columns[i].empty() && !IsForPeople(columns[i], fields)) {
      entry.fields[columns[i]] = cells[i];
    }
  }
  return entry;
}

}  // namespace

Status ParseTagsFile(std::string bytes, const TagFields& fields,
                     const std::function<void(std::int64_t line, Result<TagEntry> tag)>& visit) {
  if (bytes.starts_with("PK\3\4")) return Invalid("it is a workbook; save it as CSV UTF-8");
  ASSIGN_OR_RETURN(const std::string text, TextOfFile(std::move(bytes), "it"));
  if (!IsUtf8(text)) return Invalid("it is not UTF-8; save it as CSV UTF-8");
  std::string_view rest = text;
  ASSIGN_OR_RETURN(const Header header, TakeHeader(rest, fields));
  RETURN_IF_ERROR(CheckColumns(header.columns, fields));
  formats::TextReader reader(header.delimiter);
  bool any = false;
  for (std::int64_t next = header.line + 1; !rest.empty();) {
    const std::string_view line = reader.TakeLine(rest);
    const std::int64_t number = std::exchange(next, next + 1 + std::ranges::count(line, '\n'));
    const Result<Cells> cells = CellsOf(reader, WithoutBom(line));
    const std::string_view start = cells.ok() && !cells->empty() ? cells->front() : Trim(line);
    const bool is_one_cell = !cells.ok() || cells->size() == 1;
    if (start == "#" || start.starts_with("# ") || start.starts_with("##") ||
        (is_one_cell && start.starts_with('#')) ||
        (cells.ok() && (cells->empty() || AsColumns(*cells) == header.columns)))
      continue;
    // "#1 pump" is a name, but "#spare" may be a tag that was to be left out.
    if (start.starts_with('#') && start.find_first_of("0123456789") != 1) {
      visit(number, Invalid("it may be a comment or a tag; put a space after the # of a comment"));
      continue;
    }
    any = true;
    visit(number, cells.ok() ? EntryOf(*cells, header.columns, fields) : cells.status());
  }
  return any ? Ok() : Invalid("it lists no tag");
}

std::string TagsFileLine(const std::vector<std::string>& cells) {
  Cells written;
  for (const std::string& cell : cells) {
    std::string text = Printable(cell);
    if (Trim(text).find_first_of("=+-@") == 0 && !ParseNumber<double>(text)) text.insert(0, "'");
    // A spreadsheet that expects semicolons splits an unquoted cell at them.
    const bool needs_quotes = text.find_first_of(",;\"") != std::string::npos || Trim(text) != text;
    written.push_back(needs_quotes ? '"' + ReplaceAll(text, "\"", "\"\"") + '"' : text);
  }
  return Join(written, ",") + "\n";
}

Result<std::int64_t> WriteTagsFile(const std::filesystem::path& file,
                                   const std::function<Status(const sources::OnBrowsed&)>& list) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::exists(fs::symlink_status(file, error)))
    return Fail(Code::kAlreadyExists, "{} exists; move it away, or name another", file.string());
  // Without the byte order mark, Excel takes UTF-8 for its own code page.
  std::string text = "\xEF\xBB\xBF";
  std::int64_t lines = 0;
  RETURN_IF_ERROR(list([&](const std::vector<std::string>& cells) {
    text += TagsFileLine(cells);
    ++lines;
    return Ok();
  }));
  RETURN_IF_ERROR(ReplaceFile(file, text));
  // The service runs as another user.
  fs::permissions(file, fs::perms::group_read | fs::perms::others_read, fs::perm_options::add,
                  error);
  return lines - 1;
}

}  // namespace forebay::tags
