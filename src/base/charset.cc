#include "base/charset.h"

#include <iconv.h>

#include <boost/beast/http/rfc7230.hpp>
#include <cstdint>
#include <memory>

#include "base/text.h"

namespace forebay {

Status ToUtf8(std::string_view bytes, const std::string& charset, Buffer& out) {
  // A slash would let the name ask iconv to skip or replace what it cannot convert.
  iconv_t opened = IsWord(charset, "-_.:") ? iconv_open("UTF-8", charset.c_str()) : nullptr;
  if (opened == nullptr || reinterpret_cast<std::intptr_t>(opened) == -1)
    return Fail(Code::kNotFound, "this machine does not know that charset");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, &iconv_close);
  out.Clear();
  char* from = const_cast<char*>(bytes.data());
  std::size_t from_left = bytes.size();
  std::size_t to_left = 4 * bytes.size() + 4;
  char* to = out.Reserve(to_left);
  iconv(converter.get(), &from, &from_left, &to, &to_left);
  if (from_left != 0) return Invalid("it is not valid in its charset");
  // Some charsets hold the last letter back in case an accent follows.
  iconv(converter.get(), nullptr, nullptr, &to, &to_left);
  out.EndAt(to);
  return Ok();
}

std::string DeclaredCharset(std::string_view content_type) {
  // One at a time, since senders also write parameters that would end a strict parse of the list.
  for (std::size_t at = 0; (at = content_type.find(';', at)) != std::string_view::npos; ++at) {
    const boost::beast::http::param_list rest(content_type.substr(at));
    const auto first = rest.begin();
    if (first == rest.end()) continue;
    const auto& [key, value] = *first;
    at += value.size();  // a quoted one may have a semicolon
    if (!EqualIgnoringCase(key, "charset")) continue;
    const std::string name = Lower(value);
    return name == "utf-8" || name == "utf8" || name == "binary" ? "" : name;
  }
  return "";
}

}  // namespace forebay
