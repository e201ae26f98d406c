#include "formats/text/format.h"

#include "base/text.h"
#include "config/section.h"
#include "formats/reader.h"
#include "formats/text/propose.h"
#include "formats/text/text_reader.h"

namespace forebay::formats {
namespace {

void ReadKeys(config::Section& section, config::FormatOptions& options) {
  TextOptions text = TextOptions::From(options);
  section.Read("header", text.header);
  if (const config::Node* node = section.Find("field_delimiter")) {
    // Taken as written, since a space or a tab is a delimiter like any other.
    const bool tab = node->text == "\\t" || EqualIgnoringCase(node->text, "tab");
    text.field_delimiter = tab ? "\t" : node->text;
    if (node->kind != config::Node::Kind::kString || node->text.empty() || node->text.size() > 8 ||
        node->text.find_first_of("\"\r\n") != std::string::npos) {
      section.Mistake(*node, "must be 1 to 8 bytes, with no double quote or line break");
    }
  }
  options = text.ToOptions();
}

// Files that were joined repeat their header, and spreadsheets save an empty row as its delimiters.
bool IsFiller(std::string_view line, std::string_view header, const std::string& delimiter) {
  return WithoutBom(line) == header ||
         (line.starts_with(delimiter) && Trim(ReplaceAll(line, delimiter, "")).empty());
}

class Lines final : public Reader {
 public:
  Lines(TextOptions options, std::vector<std::string> field_names)
      : options_(std::move(options)),
        field_names_(std::move(field_names)),
        fields_(options_.field_delimiter) {}

  Status Read(std::string_view body, const Hints& /*hints*/) override {
    Empty(lines_);
    if (options_.header) field_names_.clear();
    ASSIGN_OR_RETURN(std::string_view rest, TrimmedText(body));
    if (!BeginsAsText(rest)) return NotUtf8();
    std::optional<std::string_view> header;
    while (!rest.empty()) {
      const std::string_view line = fields_.TakeLine(rest);
      if (line.find_first_not_of(std::string_view(" \t\0", 3)) == std::string_view::npos) continue;
      if (options_.header && !header) {
        RETURN_IF_ERROR(ReadHeader(*(header = line)));
      } else if (!header || !IsFiller(line, *header, options_.field_delimiter)) {
        if (lines_.size() == kMaxValues)
          return Fail(Code::kInvalidArgument, "the body has over {} lines", kMaxValues);
        lines_.push_back(line);
      }
    }
    return Ok();
  }

  Result<const Value*> Get(std::size_t document) override {
    if (!IsUtf8(lines_[document])) return NotUtf8();
    Result<const Value*> line = fields_.Read(lines_[document], field_names_);
    if (!line.ok()) return Within("the body", line.status());
    if (options_.header && (*line)->inside != field_names_.size())
      return Fail(Code::kInvalidArgument, "it has {}, and its header {}",
                  Counted((*line)->inside, "field"), field_names_.size());
    return line;
  }

  std::size_t size() const override { return lines_.size(); }
  std::string_view TextOf(std::size_t document) const override { return lines_[document]; }
  bool is_one_document() const override { return lines_.size() == 1 && !options_.header; }
  const std::vector<std::string>* header() const override {
    return options_.header ? &field_names_ : nullptr;
  }
  std::size_t values() const override { return 0; }
  std::size_t bytes() const override {
    return BytesOf(lines_) + BytesOf(field_names_) + fields_.bytes();
  }

 private:
  Status ReadHeader(std::string_view line) {
    if (!IsUtf8(line)) return NotUtf8();
    const Result<const Value*> names = fields_.Read(line, {});
    if (!names.ok()) return Within("the header", names.status());
    for (const Value* name = (*names)->first_child(); name != (*names)->next(); ++name)
      field_names_.emplace_back(name->text);
    return Ok();
  }

  const TextOptions options_;
  std::vector<std::string> field_names_;
  TextReader fields_;
  std::vector<std::string_view> lines_;
};

}  // namespace

bool BeginsAsText(std::string_view body) {
  const std::size_t nul = body.find('\0');
  if (nul == std::string_view::npos) return true;
  return nul > 1 && IsUtf8(body.substr(0, body.find_first_of("\r\n")));
}

TextOptions TextOptions::From(const config::FormatOptions& options) {
  TextOptions text{.header = options.contains("header")};
  if (options.contains("field_delimiter")) text.field_delimiter = options.at("field_delimiter");
  return text;
}

config::FormatOptions TextOptions::ToOptions() const {
  config::FormatOptions options;
  if (field_delimiter != TextOptions().field_delimiter)
    options["field_delimiter"] = field_delimiter;
  if (header) options["header"] = "true";
  return options;
}

config::Format TextFormat() {
  return {
      .name = "text",
      .stored_as = "2",
      .keys = {"field_delimiter", "header"},
      .read_keys = &ReadKeys,
      .fills_by_position =
          [](const config::FormatOptions& options) { return !TextOptions::From(options).header; },
      .advice = "check field_delimiter and the header's names, or map them with `fields`",
      .one_at_a_time = true,
      .make_reader = [](const config::FormatOptions& options,
                        const std::vector<std::string>& field_names) -> std::unique_ptr<Reader> {
        return std::make_unique<Lines>(TextOptions::From(options), field_names);
      },
      .propose = &ProposeForText};
}

}  // namespace forebay::formats
