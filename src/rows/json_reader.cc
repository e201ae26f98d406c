#include "rows/json_reader.h"

#include <simdjson.h>

#include <vector>

namespace forebay::rows {
namespace {

namespace json = simdjson::ondemand;
using ValueKind = Value::Kind;

constexpr int kMaxDepth = 64;

constexpr std::size_t kMaxKeptBytes = 1 << 20;

bool IsSpace(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

// simdjson has already checked that every string is closed.
std::string_view UpToQuote(const char* begin) {
  const char* end = begin;
  while (*end != '"') ++end;
  return {begin, end};
}

// simdjson checks a number only by converting it, which refuses those past 64 bits.
bool IsJsonNumber(std::string_view text) {
  std::size_t at = 0;
  const auto take = [&](char a, char b) {
    const bool found = at < text.size() && (text[at] == a || text[at] == b);
    at += found ? 1 : 0;
    return found;
  };
  const auto digits = [&] {
    const std::size_t from = at;
    while (at < text.size() && text[at] >= '0' && text[at] <= '9') ++at;
    return at > from;
  };
  take('-', '-');
  if (!take('0', '0') && !digits()) return false;
  if (take('.', '.') && !digits()) return false;
  if (take('e', 'E')) {
    take('+', '-');
    if (!digits()) return false;
  }
  return at == text.size();
}

}  // namespace

class JsonReader::State {
 public:
  Result<const Value*> Read(std::string_view text) {
    // Inside brackets, a lone string or number is read like any other value.
    padded_.Clear();
    padded_.Append('[');
    padded_.Append(text);
    padded_.Append(']');
    std::memset(padded_.Reserve(simdjson::SIMDJSON_PADDING), ' ', simdjson::SIMDJSON_PADDING);
    values_.clear();
    has_escapes_ = text.find('\\') != std::string_view::npos;
    too_much_ = false;
    json::document document;
    json::value whole;
    const bool valid = Fine(parser_
                                .iterate(padded_.data(), padded_.size(),
                                         padded_.size() + simdjson::SIMDJSON_PADDING)
                                .get(document)) &&
                       Fine(document.get_value().get(whole)) && Add(whole, {}, 0) &&
                       document.current_location().error() == simdjson::OUT_OF_BOUNDS;
    if (too_much_) {
      return Fail(Code::kOutOfRange, "it is nested over {} deep, or has over {} values", kMaxDepth,
                  kMaxValues);
    }
    if (!valid || values_.size() < 2 || values_[1].next() != values_[0].next()) {
      return Fail(Code::kInvalidArgument, "it is not valid JSON");
    }
    return &values_[1];
  }

  std::string_view copy() const { return padded_.view().substr(1, padded_.size() - 2); }
  bool large() const { return parser_.capacity() > kMaxKeptBytes; }

 private:
  static bool Fine(simdjson::error_code error) { return error == simdjson::SUCCESS; }

  // Filled in place: copying a value that was only just written stalls the processor.
  Value& Push(ValueKind kind, std::string_view key) {
    Value& value = values_.emplace_back();
    value.kind = kind;
    value.key = key;
    return value;
  }

  bool ReadString(json::value from, std::string_view& text) const {
    if (has_escapes_) return Fine(from.get_string().get(text));
    json::raw_json_string raw;
    if (!Fine(from.get_raw_json_string().get(raw))) return false;
    text = UpToQuote(raw.raw());
    return true;
  }

  bool Add(json::value from, std::string_view key, int depth) {
    too_much_ = depth > kMaxDepth + 1 || values_.size() > kMaxValues;
    auto type = json::json_type::null;
    if (too_much_ || !Fine(from.type().get(type))) return false;
    if (type == json::json_type::array || type == json::json_type::object) {
      const std::size_t at = values_.size();
      const bool array = type == json::json_type::array;
      Push(array ? ValueKind::kArray : ValueKind::kObject, key);
      if (!(array ? AddItems(from, depth + 1) : AddMembers(from, depth + 1))) return false;
      values_[at].inside = static_cast<std::uint32_t>(values_.size() - at - 1);
      return true;
    }
    Value& value = Push(ValueKind::kString, key);
    if (type == json::json_type::string) return ReadString(from, value.text);
    value.text = from.raw_json_token();
    while (!value.text.empty() && IsSpace(value.text.back())) value.text.remove_suffix(1);
    value.kind = type == json::json_type::number ? ValueKind::kNumber : ValueKind::kBoolean;
    if (value.text == "null") value.kind = ValueKind::kNull;
    if (value.kind == ValueKind::kNumber) return IsJsonNumber(value.text);
    return value.text == "true" || value.text == "false" || value.text == "null";
  }

  bool AddItems(json::value from, int depth) {
    json::array array;
    if (!Fine(from.get_array().get(array))) return false;
    for (auto next : array) {
      json::value item;
      if (!Fine(std::move(next).get(item)) || !Add(item, {}, depth)) return false;
    }
    return true;
  }

  bool AddMembers(json::value from, int depth) {
    json::object object;
    if (!Fine(from.get_object().get(object))) return false;
    for (auto next : object) {
      json::field member;
      std::string_view key;
      if (!Fine(std::move(next).get(member))) return false;
      if (!has_escapes_) key = UpToQuote(member.key().raw());
      if (has_escapes_ && !Fine(member.unescaped_key().get(key))) return false;
      if (!Add(member.value(), key, depth)) return false;
    }
    return true;
  }

  json::parser parser_;
  Buffer padded_;
  std::vector<Value> values_;
  bool too_much_ = false;
  bool has_escapes_ = false;  // without any, strings are used where they lie
};

JsonReader::JsonReader() = default;
JsonReader::~JsonReader() = default;

Result<const Value*> JsonReader::Read(std::string_view text) {
  if (!state_ || state_->large()) state_ = std::make_unique<State>();
  return state_->Read(text);
}

std::string_view JsonReader::copy() const { return state_->copy(); }

}  // namespace forebay::rows
