#include "formats/nested_json.h"

#include "base/text.h"

namespace forebay::formats {

bool HoldsJson(std::string_view string) {
  const std::string_view text = Trim(WithoutBom(string));
  return text.starts_with('{') || text.starts_with('[') || text.starts_with("\"{");
}

Status CountNestedText(std::string_view string, std::size_t& bytes) {
  constexpr std::size_t kMaxBytes = 32 << 20;
  if (string.size() > kMaxBytes - bytes) {
    return Fail(Code::kOutOfRange, "the JSON in its strings is over {}, counted at each level",
                FormatBytes(kMaxBytes));
  }
  bytes += string.size();
  return Ok();
}

void NestedJson::Clear(std::size_t values) {
  if (!inside_.empty()) inside_ = decltype(inside_)();
  kept_.Clear();
  values_ = values;
  text_bytes_ = 0;
  over_limit_ = Ok();
}

Result<const Value*> NestedJson::Inside(const Value* string) {
  if (!HoldsJson(string->text)) return string;
  if (const auto known = inside_.find(string); known != inside_.end()) return known->second;
  if (values_ >= kMaxValues)
    return over_limit_ =
               Fail(Code::kInvalidArgument,
                    "the body and the JSON in its strings have over {} values", kMaxValues);
  if (const Status counted = CountNestedText(string->text, text_bytes_); !counted.ok())
    return over_limit_ = counted;
  const Value*& found = inside_[string] = string;
  const Value* inner = reader_.Read(WithoutBom(string->text)).value_or(nullptr);
  if (inner == nullptr || !inner->container()) return string;
  values_ += 1 + inner->inside;
  return found = kept_.Keep(reader_, *inner, WithoutBom(string->text));
}

}  // namespace forebay::formats
