#include "formats/reader.h"

#include "base/text.h"

namespace forebay::formats {

Result<std::string_view> TrimmedText(std::string_view body) {
  body = WithoutBom(body);
  body = body.substr(0, body.find_last_not_of('\0') + 1);
  if (Trim(body).empty()) return Invalid("the body is empty");
  return body;
}

Status NotUtf8() {
  return Invalid("the body is not UTF-8; set charset, or body_compression if it is zipped");
}

}  // namespace forebay::formats
