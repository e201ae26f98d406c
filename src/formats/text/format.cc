#include "formats/text/format.h"

#include "base/text.h"
#include "base/time_text.h"
#include "config/section.h"
#include "formats/text/cutter.h"
#include "formats/text/lines.h"
#include "formats/text/recognise.h"

namespace forebay::formats {
namespace {

void ReadDelimiter(config::Section& section, const config::Node& node, std::string& delimiter) {
  // Taken as written, since a space or a tab is a delimiter like any other.
  delimiter = node.text;
  if (node.text == "\\t" || EqualIgnoringCase(node.text, "tab")) delimiter = "\t";
  if (EqualIgnoringCase(node.text, TextReader::kWhitespace)) {
    delimiter = TextReader::kWhitespace;
  } else if (node.kind != config::Node::Kind::kString || node.text.empty() ||
             node.text.size() > 8 || node.text.find_first_of("\"\r\n") != std::string::npos) {
    section.Mistake(node,
                    R"(must be "whitespace", or 1 to 8 bytes with no double quote or line break)");
  }
}

void ReadKeys(config::Section& section, config::FormatOptions& options) {
  constexpr config::Range kLines = {0, 10'000};
  TextOptions text = TextOptions::From(options);
  section.Read("header", text.header);
  if (const config::Node* node = section.Find("field_delimiter"))
    ReadDelimiter(section, *node, text.field_delimiter);
  section.Read("skip_lines", kLines, text.skip_lines);
  section.Read("skip_lines_after_header", kLines, text.skip_lines_after_header);
  section.Read("comment_prefix", text.comment_prefix);
  if (section.Has("skip_lines_after_header") && !text.header)
    section.Mistake("skip_lines_after_header", "needs header = true");
  options = text.ToOptions();
}

// Lines that need their header, or those above them, cannot be sent apart.
std::vector<std::string_view> EventsOfTextFile(const config::FormatOptions& options,
                                               std::string_view file) {
  const TextOptions text = TextOptions::From(options);
  Lines lines(text, {});
  if (text.header || text.skip_lines > 0 || !lines.Read(file, {}).ok()) return {file};
  std::vector<std::string_view> events(lines.size());
  for (std::size_t i = 0; i < events.size(); ++i) events[i] = lines.TextOf(i);
  return events;
}

}  // namespace

bool IsReading(std::string_view field) {
  if (field.find_first_of("0123456789") == std::string_view::npos) return false;
  return ParseNumber<double>(ReplaceAll(field.substr(field.starts_with('+') ? 1 : 0), ",", ".")) ||
         field.find_first_not_of("0123456789:/-. ") == std::string_view::npos ||
         ParseTime(field, DateOrder::kDayFirst).ok() ||
         ParseTime(field, DateOrder::kMonthFirst).ok();
}

bool BeginsAsText(std::string_view body) {
  const std::size_t nul = body.find('\0');
  if (nul == std::string_view::npos) return true;
  return nul > 1 && IsUtf8(body.substr(0, body.find_first_of("\r\n")));
}

TextOptions TextOptions::From(const config::FormatOptions& options) {
  TextOptions text{.header = options.contains("header")};
  if (options.contains("field_delimiter")) text.field_delimiter = options.at("field_delimiter");
  if (options.contains("comment_prefix")) text.comment_prefix = options.at("comment_prefix");
  const auto count = [&options](const char* key) {
    return options.contains(key) ? ParseNumber(options.at(key)).value_or(0) : 0;
  };
  text.skip_lines = count("skip_lines");
  text.skip_lines_after_header = count("skip_lines_after_header");
  return text;
}

config::FormatOptions TextOptions::ToOptions() const {
  config::FormatOptions options;
  if (field_delimiter != TextOptions().field_delimiter)
    options["field_delimiter"] = field_delimiter;
  if (header) options["header"] = "true";
  if (skip_lines > 0) options["skip_lines"] = std::to_string(skip_lines);
  if (skip_lines_after_header > 0)
    options["skip_lines_after_header"] = std::to_string(skip_lines_after_header);
  if (!comment_prefix.empty()) options["comment_prefix"] = comment_prefix;
  return options;
}

config::Format TextFormat() {
  return {
      .name = "text",
      .stored_as = "2",
      .keys = {"field_delimiter", "header", "skip_lines", "skip_lines_after_header",
               "comment_prefix"},
      .read_keys = &ReadKeys,
      .fills_by_position =
          [](const config::FormatOptions& options) { return !TextOptions::From(options).header; },
      .advice = "check field_delimiter and the header's names, or map them with `fields`",
      .one_at_a_time = true,
      .make_reader = [](const config::FormatOptions& options,
                        const config::FieldNames& names) -> std::unique_ptr<Reader> {
        return std::make_unique<Lines>(TextOptions::From(options), names);
      },
      .recognise = &RecogniseText,
      .events_of_file = &EventsOfTextFile,
      .make_cutter = [](const config::FormatOptions& options,
                        const config::FieldNames& names) -> std::unique_ptr<Cutter> {
        return std::make_unique<TextCutter>(TextOptions::From(options), names);
      }};
}

}  // namespace forebay::formats
