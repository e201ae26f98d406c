#include "rows/convert/rescue.h"

#include "base/json_text.h"
#include "config/config.h"

namespace forebay::rows {

void Rescued::Clear() {
  json_.Clear();
  if (!uses_.empty()) uses_ = decltype(uses_)();
}

void Rescued::Add(const std::string& path, const Value& value) {
  // The row is already too large to be sent, and long paths could make it far larger.
  if (std::cmp_greater(json_.size(), config::kMaxRequestBytes)) return;
  std::string key = path;
  while (!uses_.try_emplace(key, 1).second) key = fmt::format("{}#{}", path, ++uses_[path]);
  json_.Append(empty() ? '{' : ',');
  AppendJsonString(key, json_);
  json_.Append(':');
  AppendJson(value, json_);
}

std::string_view Rescued::Finish() {
  json_.Append('}');
  return json_.view();
}

}  // namespace forebay::rows
