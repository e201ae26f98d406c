#include "formats/json/json_documents.h"

#include <algorithm>

#include "base/text.h"
#include "formats/cutter.h"
#include "formats/nested_json.h"

namespace forebay::formats {
namespace {

constexpr int kMaxWrappings = 3;
// Looking for the end of an unclosed value reads all the rest. So after this many bad pieces, a
// value must end on its own line.
constexpr int kMaxLongSearches = 4;
constexpr std::size_t kNone = std::string_view::npos;
// NULs end C strings, which devices also join.
constexpr std::string_view kSpace{" \t\r\n\0", 5};

Status TooMany() { return Fail(Code::kOutOfRange, "it has over {} values", kMaxValues); }

// Where the string, array or object that `text` begins with is closed. It checks nothing else.
std::size_t EndOfValue(std::string_view text, bool may_span_lines) {
  std::int64_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\n' && (in_string || !may_span_lines)) break;
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += c == '\\' && text.substr(at + 1, 1) != "\n" ? 1 : 0;
    } else {
      depth += c == '{' || c == '[' ? 1 : 0;
      depth -= c == '}' || c == ']' ? 1 : 0;
    }
    if (!in_string && depth == 0) return at + 1;
  }
  return kNone;
}

// The length of what may be the first document of `text`, or kNone.
std::size_t EndOfPiece(std::string_view text, bool may_span_lines) {
  constexpr std::string_view kOpeners = "{[\"";
  if (kOpeners.find(text.front()) == kNone) return std::min(text.size(), text.find('\n'));
  const std::size_t end = EndOfValue(text, may_span_lines);
  if (end == kNone) return kNone;
  const std::size_t next = text.find_first_not_of(kSpace, end);
  const bool stands_alone = next == kNone || kOpeners.find(text[next]) != kNone ||
                            text.substr(end, next - end).find('\n') != kNone;
  return stands_alone ? end : kNone;
}

// The next line that begins a document, as opposed to an element of the broken one.
std::size_t NextDocument(std::string_view text) {
  for (std::size_t at = text.find('\n'); at != kNone; at = text.find('\n', at + 1)) {
    const std::string_view line = text.substr(at + 1);
    if (!line.starts_with('{') && !line.starts_with('[') && !line.starts_with("\"{")) continue;
    const std::string_view before = Trim(text.substr(0, at));
    if (!before.ends_with('[') && !before.ends_with("},") && !before.ends_with("],")) return at + 1;
  }
  return text.size();
}

bool BeginsAsJson(const Sampled& event) { return HoldsJson(event.body); }

Result<config::FormatOptions> RecogniseJson(const config::FormatOptions* /*configured*/,
                                            const std::vector<Sampled>& sample) {
  if (std::ranges::all_of(sample, BeginsAsJson)) return config::FormatOptions();
  return OtherFormat();
}

// A document may span lines. In a file that has none that does, each line is an event.
std::vector<std::string_view> DocumentsOfFile(const config::FormatOptions& options,
                                              std::string_view file) {
  std::vector<std::string_view> events;
  for (std::string_view rest = Trim(WithoutBom(file)); !rest.empty(); rest = Trim(rest)) {
    const std::size_t end = EndOfPiece(rest, /*may_span_lines=*/true);
    if (end == kNone) return LinesOfFile(options, file);
    std::string_view after = rest.substr(end);
    const std::size_t length = end + TakePlainLine(after).size();
    events.push_back(Trim(rest.substr(0, length)));
    rest = after;
  }
  return events;
}

// A broken document runs to the next one, unless it broke on its first line. One that is still open
// at the end of `text` is `broken_at` that end.
std::optional<Document> MeasureBroken(std::string_view text, std::size_t broken_at, bool ended) {
  if (const std::size_t line = *LengthOfLine(text, ended); broken_at < line) return Document{line};
  const std::size_t next = NextDocument(text);
  return next < text.size() || ended ? std::optional(Document{next}) : std::nullopt;
}

// Of the string whose first quote is `at`: its last quote, or else where its line or `text` ends.
std::size_t EndOfString(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"' && text[at] != '\n' && text[at] != '\r'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size() && text[at + 1] >= ' ') ++at;
  }
  return at;
}

// As formats::DocumentMeasure. It follows only the brackets and strings.
std::optional<Document> MeasureDocument(std::string_view text, bool ended, DeadEnd& dead_end) {
  if (dead_end.Stops(text)) return MeasureBroken(text, dead_end.at - text.data(), ended);
  // The later lines that may begin a document which is still open, with the depth before each.
  std::vector<std::pair<const char*, std::int64_t>> open;
  std::int64_t depth = 0;
  const auto forget_closed = [&] {
    while (!open.empty() && open.back().second >= depth) open.pop_back();
  };
  char last = ',';  // that was not space
  std::size_t at = 0;
  for (; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      at = EndOfString(text, at);
      last = c;
      if (at == text.size() || text[at] != '"') break;
    } else if (c == '{' || c == '[') {
      const bool may_begin = last == ',' || last == ':' || last == '[';
      const bool is_amid_text = depth == 0 && last != '}' && last != ']' && !may_begin;
      if (is_amid_text || (depth > 0 && !may_begin)) break;
      ++depth;
    } else if (c == '}' || c == ']') {
      --depth;
    } else if (c == '\n' || c == '\r') {
      if (depth <= 0) return Document{at + *LengthOfLine(text.substr(at), ended)};
      forget_closed();
      if (open.size() < kMostPieces) open.emplace_back(text.data() + at + 1, depth);
    }
    if (static_cast<unsigned char>(c) > ' ') last = c;
  }
  if (at == text.size() && depth <= 0)
    return Document{.length = at, .is_closed = depth == 0 && (last == '}' || last == ']')};
  if (at == text.size() && !ended) return std::nullopt;
  forget_closed();
  dead_end = {.at = text.data() + at};
  for (const auto& line : open) dead_end.starts.push_back(line.first);
  return MeasureBroken(text, at, ended);
}

}  // namespace

config::Format JsonFormat() {
  return {.name = "json",
          .stored_as = "1",
          .has_nested_records = true,
          .make_reader = [](const config::FormatOptions& /*options*/,
                            const config::FieldNames& /*names*/) -> std::unique_ptr<Reader> {
            return std::make_unique<JsonDocuments>();
          },
          .recognise = &RecogniseJson,
          .events_of_file = &DocumentsOfFile,
          .make_cutter = &MakeDocumentCutter<&MeasureDocument>};
}

Status JsonDocuments::Read(std::string_view body, const Hints& /*hints*/) {
  Empty(documents_);
  kept_.Clear();
  values_ = 0;
  ASSIGN_OR_RETURN(const std::string_view text, TrimmedText(body));
  if (const Status read = ReadText(text); !read.ok()) return Invalid("the body: " + Message(read));
  const auto valid = [](const Document& document) { return document.value != nullptr; };
  if (std::ranges::any_of(documents_, valid)) return Ok();
  if (!IsUtf8(text) || documents_.empty()) return NotUtf8();
  return Fail(Code::kDataLoss, "the body: {}", WhyInvalid(documents_.front().text));
}

Result<const Value*> JsonDocuments::Get(std::size_t document) {
  const auto& [value, text] = documents_[document];
  if (value != nullptr) return value;
  return IsUtf8(text) ? Invalid(WhyInvalid(text) + " of the record; check format") : NotUtf8();
}

std::string JsonDocuments::WhyInvalid(std::string_view text) {
  // Each table asks anew, so a large text is not searched.
  constexpr std::size_t kLongestReadAgain = 1 << 20;
  const Status read = text.size() > kLongestReadAgain ? Ok() : piece_.Read(text).status();
  return read.ok() ? "it is not valid JSON" : Message(read);
}

std::size_t JsonDocuments::bytes() const {
  return whole_.bytes() + piece_.bytes() + kept_.bytes() + BytesOf(documents_);
}

Status JsonDocuments::ReadText(std::string_view text) {
  const std::string_view first_line = text.substr(0, text.find('\n'));
  const bool has_lines =
      Trim(first_line).ends_with('}') && text.substr(first_line.size()).starts_with("\n{");
  const Result<const Value*> whole = has_lines ? Invalid("") : whole_.Read(text);
  if (whole.ok()) return Add(**whole, text, 0);
  return ReadPieces(text, 0);
}

Status JsonDocuments::Add(const Value& value, std::string_view text, int wrappings) {
  values_ += 1 + value.inside;
  if (values_ > kMaxValues) return TooMany();
  if (value.kind == Value::Kind::kString && wrappings < kMaxWrappings && HoldsJson(value.text))
    return ReadPieces(WithoutBom(value.text), wrappings + 1);
  documents_.push_back({&value, text});
  return Ok();
}

Status JsonDocuments::ReadPieces(std::string_view text, int wrappings) {
  int bad_pieces = 0;
  bool is_first = true;
  for (std::size_t at = text.find_first_not_of(kSpace); at != kNone;
       at = text.find_first_not_of(kSpace)) {
    const bool begins_line = std::exchange(is_first, false) || text.substr(0, at).ends_with('\n');
    text.remove_prefix(at);
    // Most often a line is one document, which spares the search for its end.
    const std::string_view line = begins_line ? Trim(text.substr(0, text.find('\n'))) : "";
    if (const Value* alone = line.ends_with('}') ? piece_.Read(line).value_or(nullptr) : nullptr) {
      RETURN_IF_ERROR(Add(*kept_.Keep(piece_, *alone, line), line, wrappings));
      text.remove_prefix(line.data() + line.size() - text.data());
      continue;
    }
    std::size_t end = EndOfPiece(text, bad_pieces < kMaxLongSearches);
    const Result<const Value*> value =
        end == kNone ? Invalid("") : piece_.Read(text.substr(0, end));
    if (value.ok()) {
      RETURN_IF_ERROR(
          Add(*kept_.Keep(piece_, **value, text.substr(0, end)), text.substr(0, end), wrappings));
    } else if (value.status().code() == Code::kOutOfRange && documents_.empty() &&
               Trim(text.substr(end)).empty()) {
      return value.status();
    } else {
      ++bad_pieces;
      // What is closed on its own line is one document, even if it is not valid.
      const bool closed =
          end != kNone && text.front() == '{' && text.substr(0, end).find('\n') == kNone;
      if (!closed) end = NextDocument(text);
      if (++values_ > kMaxValues) return TooMany();
      documents_.push_back({nullptr, text.substr(0, end)});
    }
    text.remove_prefix(end);
  }
  return Ok();
}

}  // namespace forebay::formats
