#include "formats/value.h"

#include "base/json_text.h"
#include "base/text.h"

namespace forebay::formats {

Status OverALimit() {
  return Fail(Code::kOutOfRange, "it is nested over {} deep, or has over {} values", kMaxNesting,
              kMaxValues);
}

const Value* OwnTextOf(const Value& element) {
  if (!element.container()) return &element;
  const Value* first = element.first_child();
  return element.inside > 0 && first->key == Value::kOwnText ? first : nullptr;
}

bool IsNotFinite(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return EqualIgnoringCase(text, "nan") || EqualIgnoringCase(text, "inf") ||
         EqualIgnoringCase(text, "infinity");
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

void AppendJson(const Value& value, Buffer& out) {
  using Kind = Value::Kind;
  if (value.kind == Kind::kString || value.kind == Kind::kField) {
    AppendJsonString(value.text, out);
  } else if (!value.container()) {
    out.Append(value.kind == Kind::kNull ? "null" : value.text);
  } else {
    const bool object = value.kind == Kind::kObject;
    out.Append(object ? '{' : '[');
    for (const Value* child = value.first_child(); child != value.next(); child = child->next()) {
      if (child != value.first_child()) out.Append(',');
      if (object) {
        AppendJsonString(child->key, out);
        out.Append(':');
      }
      AppendJson(*child, out);
    }
    out.Append(object ? '}' : ']');
  }
}

}  // namespace forebay::formats
