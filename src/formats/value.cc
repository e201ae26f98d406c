#include "formats/value.h"

#include "base/json_text.h"

namespace forebay::formats {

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
