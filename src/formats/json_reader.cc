#include "formats/json_reader.h"

#include <simdjson.h>

#include <vector>

#include "formats/reader.h"

namespace forebay::formats {
namespace {

namespace ondemand = simdjson::ondemand;
using ValueKind = Value::Kind;

constexpr std::size_t kLargeText = 256 << 10;

bool IsSpace(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

// simdjson has already checked that every string is closed.
std::string_view UpToQuote(const char* begin) {
  const char* end = begin;
  while (*end != '"') ++end;
  return {begin, end};
}

// Counts without parsing, since simdjson first takes four bytes for every token of the whole text.
// Valid JSON has exactly this many values. Nothing if `text` has more tokens than kMaxValues of
// them can have.
std::optional<std::size_t> CountValues(std::string_view text) {
  constexpr std::size_t kMostTokensOfAValue = 5;  // a key, a colon, two brackets and a comma
  std::size_t values = 1;
  std::size_t tokens = 0;
  bool in_word = false;
  bool just_opened = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool was_in_word = std::exchange(in_word, false);
    if (IsSpace(c)) continue;
    const bool closes = c == ']' || c == '}';
    values += c == ',' || (just_opened && !closes) ? 1 : 0;
    just_opened = c == '[' || c == '{';
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else {
      in_word = !closes && !just_opened && c != ',' && c != ':';
    }
    tokens += in_word && was_in_word ? 0 : 1;
  }
  if (tokens > kMostTokensOfAValue * kMaxValues) return std::nullopt;
  return values;
}

// simdjson looks at all strings before it parses, and does not say which one it has refused.
std::size_t FirstBadString(std::string_view text) {
  std::optional<std::size_t> opened;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (opened && static_cast<unsigned char>(text[at]) < ' ') return at;
    if (opened && text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      opened = opened ? std::nullopt : std::optional(at);
    }
  }
  return opened.value_or(0);
}

Status NotJson(std::string_view text, std::size_t at) {
  return Invalid("it is not valid JSON near " + LineAndColumn(text, at));
}

}  // namespace

// Fills a reader's values from its padded text.
class JsonReader::Parse {
 public:
  Parse(JsonReader& reader, bool has_escapes)
      : padded_(reader.padded_), values_(reader.values_), has_escapes_(has_escapes) {}

  Status With(ondemand::parser& parser, std::string_view text) {
    ondemand::document document;
    ondemand::value whole;
    if (!Fine(parser
                  .iterate(padded_.data(), padded_.size(),
                           padded_.size() + simdjson::SIMDJSON_PADDING)
                  .get(document)))
      return NotJson(text, FirstBadString(text));
    const bool valid = Fine(document.get_value().get(whole)) && Add(whole, {}, 0) &&
                       document.current_location().error() == simdjson::OUT_OF_BOUNDS;
    if (too_much_) return OverALimit();
    if (valid && values_.size() >= 2 && values_[1].next() == values_[0].next()) return Ok();
    if (bad_token_ == nullptr && !Fine(document.current_location().get(bad_token_)))
      return NotJson(text, text.size());
    return NotJson(text, std::max<std::ptrdiff_t>(0, bad_token_ - padded_.data() - 1));
  }

 private:
  static bool Fine(simdjson::error_code error) { return error == simdjson::SUCCESS; }

  // Filled in place: copying a value that was only just written stalls the processor.
  Value& Push(ValueKind kind, std::string_view key) {
    Value& value = values_.emplace_back();
    value.kind = kind;
    value.key = key;
    return value;
  }

  // The parser's own copy of `unescaped` goes with its next text. A string is never longer than it
  // was written, so it fits in its old place.
  std::string_view PutBack(std::string_view unescaped, const char* written) {
    char* place = padded_.data() + (written - padded_.data());
    std::memcpy(place, unescaped.data(), unescaped.size());
    return {place, unescaped.size()};
  }

  bool ReadString(ondemand::value from, std::string_view& text) {
    if (has_escapes_) {
      const char* written = from.raw_json_token().data() + 1;
      if (!Fine(from.get_string().get(text))) return false;
      text = PutBack(text, written);
      return true;
    }
    ondemand::raw_json_string raw;
    if (!Fine(from.get_raw_json_string().get(raw))) return false;
    text = UpToQuote(raw.raw());
    return true;
  }

  bool Add(ondemand::value from, std::string_view key, std::size_t depth) {
    too_much_ = depth > kMaxNesting + 1 || values_.size() > kMaxValues;
    auto type = ondemand::json_type::null;
    if (too_much_) return false;
    // A token of no known type may be NaN.
    if (!Fine(from.type().get(type))) type = ondemand::json_type::null;
    if (type == ondemand::json_type::array || type == ondemand::json_type::object) {
      const std::size_t at = values_.size();
      const bool array = type == ondemand::json_type::array;
      Push(array ? ValueKind::kArray : ValueKind::kObject, key);
      if (!(array ? AddItems(from, depth + 1) : AddMembers(from, depth + 1))) return false;
      values_[at].inside = static_cast<std::uint32_t>(values_.size() - at - 1);
      return true;
    }
    Value& value = Push(ValueKind::kString, key);
    if (type == ondemand::json_type::string) return ReadString(from, value.text);
    value.text = from.raw_json_token();
    while (!value.text.empty() && IsSpace(value.text.back())) value.text.remove_suffix(1);
    if (type == ondemand::json_type::number && IsJsonNumber(value.text)) {
      value.kind = ValueKind::kNumber;
    } else if (value.text == "true" || value.text == "false") {
      value.kind = ValueKind::kBoolean;
    } else if (value.text == "null") {
      value.kind = ValueKind::kNull;
    } else if (!IsNotFinite(value.text)) {
      bad_token_ = value.text.data();
    }
    return bad_token_ == nullptr;
  }

  bool AddItems(ondemand::value from, std::size_t depth) {
    ondemand::array array;
    if (!Fine(from.get_array().get(array))) return false;
    for (auto next : array) {
      ondemand::value item;
      if (!Fine(std::move(next).get(item)) || !Add(item, {}, depth)) return false;
    }
    return true;
  }

  bool AddMembers(ondemand::value from, std::size_t depth) {
    ondemand::object object;
    if (!Fine(from.get_object().get(object))) return false;
    for (auto next : object) {
      ondemand::field member;
      std::string_view key;
      if (!Fine(std::move(next).get(member))) return false;
      const char* written = member.key().raw();
      if (has_escapes_ && !Fine(member.unescaped_key().get(key))) return false;
      key = has_escapes_ ? PutBack(key, written) : UpToQuote(written);
      if (!Add(member.value(), key, depth)) return false;
    }
    return true;
  }

  Buffer& padded_;
  std::vector<Value>& values_;
  const bool has_escapes_;  // without any, strings are used as they lie
  bool too_much_ = false;
  const char* bad_token_ = nullptr;
};

Result<const Value*> JsonReader::Read(std::string_view text) {
  Empty(values_);
  padded_.Clear();
  const bool large = text.size() > kLargeText;
  if (large) {
    const std::optional<std::size_t> count = CountValues(text);
    if (!count || *count > kMaxValues) return OverALimit();
    values_.reserve(*count + 1);
  }
  // Inside brackets, a lone string or number is read like any other value.
  padded_.Reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
  padded_.Append('[');
  padded_.Append(text);
  padded_.Append(']');
  std::memset(padded_.Reserve(simdjson::SIMDJSON_PADDING), ' ', simdjson::SIMDJSON_PADDING);

  // A parser takes six times its longest text, so readers share one, and a large text has its own.
  thread_local ondemand::parser shared;
  ondemand::parser own;
  Status parsed =
      Parse(*this, text.find('\\') != std::string_view::npos).With(large ? own : shared, text);
  if (parsed.ok()) return &values_[1];
  if (large) *this = JsonReader();
  return parsed;
}

}  // namespace forebay::formats
