#include "formats/text/recognise.h"

#include <algorithm>
#include <functional>
#include <span>

#include "base/text.h"
#include "formats/text/format.h"
#include "formats/text/text_reader.h"

namespace forebay::formats {
namespace {

struct SampleLine {
  std::int64_t number = 0;  // from 0, counting blank lines and comments
  std::vector<std::string> fields;
  std::size_t filled = 0;  // up to the last field that is not empty
  bool has_reading = false;

  bool Fits(std::size_t width) const { return filled <= width && width <= fields.size(); }
};
using SampleLines = std::span<const SampleLine>;

bool IsReadingOrGap(std::string_view field) {
  return IsReading(field) || IsNotFinite(field) || EqualIgnoringCase(field, "n/a") ||
         EqualIgnoringCase(field, "null");
}

std::vector<SampleLine> SplitSample(std::string_view rest, const TextOptions& options) {
  constexpr std::size_t kEnoughLines = 1000;
  TextReader reader(options.field_delimiter);
  std::vector<SampleLine> lines;
  for (std::int64_t number = 0; !rest.empty() && lines.size() < kEnoughLines; ++number) {
    const std::string& comment = options.comment_prefix;
    if (number < options.skip_lines || (!comment.empty() && Trim(rest).starts_with(comment))) {
      TakePlainLine(rest);
      continue;
    }
    const std::string_view text = reader.TakeLine(rest);
    SampleLine line{number};
    const Value whole{.kind = Value::Kind::kObject};
    const Value& read = *reader.Read(text, {}).value_or(&whole);
    for (const Value* field = read.first_child(); field != read.next(); ++field) {
      line.fields.emplace_back(field->text);
      if (!field->text.empty()) line.filled = line.fields.size();
      line.has_reading |= IsReadingOrGap(field->text);
    }
    if (line.filled > 0) lines.push_back(std::move(line));
  }
  return lines;
}

// A first column may have no name, as the index of a data frame has none.
bool CouldBeHeader(const SampleLine& line) {
  constexpr std::size_t kLongestName = 64;
  const auto names = std::span(line.fields).first(line.filled);
  const auto is_name = [](const std::string& name) {
    return !name.empty() && name.size() <= kLongestName && std::ranges::count(name, ' ') < 6;
  };
  return !line.has_reading && std::ranges::all_of(names.subspan(1), is_name) &&
         (names.front().empty() || is_name(names.front()));
}

// As "tank-1" is like "tank-2". No column is named like the values under it.
bool IsLikeTheNext(const SampleLine& line, const SampleLine& next) {
  const auto without_numbers = [](std::string text) {
    std::erase_if(text, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
    return text;
  };
  for (std::size_t i = 0; i < line.filled; ++i) {
    const std::string words = without_numbers(line.fields[i]);
    if (words != line.fields[i] && words == without_numbers(next.fields[i])) return true;
  }
  return false;
}

// Units stand only above readings, so a record such as "tank-1,offline" is not taken for them.
bool HasUnits(const SampleLine& line, const SampleLine& first_record) {
  for (std::size_t i = 0; i < line.filled; ++i) {
    const std::string& field = line.fields[i];
    const bool is_no_value = field.find_first_not_of("-=_") == std::string::npos ||
                             field.front() == '(' || field.front() == '[';
    if (!is_no_value && !IsReadingOrGap(first_record.fields[i])) return false;
  }
  return true;
}

Status Unclear() {
  return Invalid(
      R"(it is not clear which line is the header; set format = "text", `header` and skip_lines)");
}

// `table` begins with the header. All of its lines have as many fields.
Result<TextOptions> WithHeader(TextOptions options, SampleLines above, SampleLines table) {
  constexpr std::ptrdiff_t kMostUnitRows = 3;
  const SampleLine& header = table.front();
  const auto could_be_record = [&header](const SampleLine& line) {
    return line.has_reading && line.filled == header.filled;
  };
  if (std::ranges::any_of(above, could_be_record)) return Unclear();
  const auto first_record = std::ranges::find(table, true, &SampleLine::has_reading);
  if (first_record != table.end() && first_record - table.begin() <= 1 + kMostUnitRows) {
    auto next = table.begin() + 1;
    for (; next != first_record && HasUnits(*next, *first_record); ++next)
      options.skip_lines_after_header = next->number - header.number;
    const bool is_the_only_line_of_words =
        std::all_of(first_record, table.end(), std::mem_fn(&SampleLine::has_reading));
    if (next != first_record && CouldBeHeader(*next) && is_the_only_line_of_words &&
        !options.header)
      return Unclear();
  }
  if (header.filled == 1) options.field_delimiter = ",";
  options.header = true;
  if (!above.empty()) options.skip_lines = header.number;
  return options;
}

Result<TextOptions> WithoutHeader(const TextOptions& options, SampleLines lines) {
  const std::size_t width = std::ranges::max(lines, {}, &SampleLine::filled).filled;
  const auto is_record = [&](const SampleLine& line) {
    // As in YAML and INI files.
    const bool is_setting =
        line.fields.front().ends_with(':') || std::ranges::count(line.fields, "=") > 0;
    return line.Fits(width) && !is_setting;
  };
  if (width < 2 || !std::ranges::all_of(lines, is_record) ||
      2 * std::ranges::count(lines, true, &SampleLine::has_reading) < std::ssize(lines))
    return OtherFormat();
  // A sentence with a number in it is no record.
  const std::vector<std::string>& last = lines.back().fields;
  if (options.field_delimiter == TextReader::kWhitespace &&
      (lines.size() == 1 ? 2 : 3) * std::ranges::count_if(last, IsReadingOrGap) < std::ssize(last))
    return OtherFormat();
  const auto is_decimal = [](const SampleLine& line) {
    return line.fields.size() == 2 && ParseNumber(line.fields[0]) &&
           ParseNumber<std::uint32_t>(line.fields[1]) && line.fields[0].size() < 9;
  };
  if (options.field_delimiter == "," && std::ranges::all_of(lines, is_decimal))
    return Invalid("each line is either two numbers or one with a decimal comma; set `format`");
  return options;
}

// True if `lines` are a header and its records. Much text would pass for a table that has no
// numbers, only one column, or only spaces between its columns, so those have to show more.
bool IsTable(SampleLines lines, bool aligned, bool has_title) {
  const SampleLine& header = lines.front();
  const auto fits = [&header](const SampleLine& line) { return line.Fits(header.filled); };
  if (!CouldBeHeader(header) || !std::ranges::all_of(lines, fits) ||
      IsLikeTheNext(header, lines[1]))
    return false;
  const std::ptrdiff_t with_readings = std::ranges::count(lines, true, &SampleLine::has_reading);
  // Whitespace is tried last, so no other delimiter has found a second column.
  if (header.filled == 1) return aligned && with_readings + 1 == std::ssize(lines);
  if (aligned) return 2 * with_readings >= std::ssize(lines) - 1 && with_readings > 0;
  const auto is_short = [](const std::string& name) { return std::ranges::count(name, ' ') < 2; };
  return with_readings > 0 || (!has_title && std::ranges::all_of(header.fields, is_short));
}

Result<TextOptions> FindTable(const TextOptions& options, std::string_view text,
                              bool may_have_header) {
  const std::vector<SampleLine> all = SplitSample(text, options);
  const SampleLines lines = all;
  if (lines.empty()) return OtherFormat();
  constexpr std::size_t kMostTitles = 100;
  for (std::size_t at = 0; may_have_header && at + 1 < std::min(lines.size(), kMostTitles); ++at) {
    if (IsTable(lines.subspan(at), options.field_delimiter == TextReader::kWhitespace, at > 0))
      return WithHeader(options, lines.first(at), lines.subspan(at));
  }
  return WithoutHeader(options, lines);
}

}  // namespace

Result<config::FormatOptions> RecogniseText(const config::FormatOptions* configured,
                                            const std::vector<Sampled>& sample) {
  TextOptions options =
      TextOptions::From(configured != nullptr ? *configured : config::FormatOptions());
  // Events of one line each can have no header.
  const auto longest = std::ranges::find_if(sample, [](const Sampled& event) {
    return Trim(event.body).find_first_of("\r\n") != std::string_view::npos;
  });
  std::string text = longest != sample.end() ? longest->body : "";
  for (std::size_t i = 0; longest == sample.end() && i < sample.size(); ++i)
    text += sample[i].body + "\n";
  text = WithoutBom(text);
  if (!IsUtf8(text) || text.find('\0') != std::string::npos || text.starts_with('{') ||
      text.find("\n{") != std::string::npos)
    return configured != nullptr ? Result<config::FormatOptions>(*configured) : OtherFormat();
  // A comma comes late, since it may be a decimal mark.
  std::vector<std::string> delimiters = {"\t", ";", "|", ",", std::string(TextReader::kWhitespace)};
  if (options.field_delimiter != ",") delimiters = {options.field_delimiter};
  // Without the space, it may be the header itself, as in "#,level".
  if (options.comment_prefix.empty() && ("\n" + text).find("\n# ") != std::string::npos)
    options.comment_prefix = "#";
  for (const std::string& delimiter : delimiters) {
    options.field_delimiter = delimiter;
    const Result<TextOptions> found = FindTable(options, text, longest != sample.end());
    if (found.ok() && (found->header || !options.header)) return found->ToOptions();
    if (configured == nullptr && found.status().code() == Code::kInvalidArgument)
      return found.status();
  }
  return configured != nullptr ? Result<config::FormatOptions>(*configured) : OtherFormat();
}

}  // namespace forebay::formats
