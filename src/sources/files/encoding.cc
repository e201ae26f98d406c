#include "sources/files/encoding.h"

#include <array>

#include "base/charset.h"
#include "config/row_shape.h"
#include "formats/cutter.h"

namespace forebay::files {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace): for NULs

ByteOrderMark MarkAtStart(std::string_view bytes) {
  constexpr std::array<ByteOrderMark, 5> kMarks = {{{"\xEF\xBB\xBF", "utf-8"},
                                                    {"\xFF\xFE\0\0"sv, "utf-32le"},
                                                    {"\0\0\xFE\xFF"sv, "utf-32be"},
                                                    {"\xFF\xFE", "utf-16le"},
                                                    {"\xFE\xFF", "utf-16be"}}};
  for (const ByteOrderMark& mark : kMarks) {
    if (bytes.starts_with(mark.bytes)) return mark;
  }
  return {};
}

Result<Encoding> Encoding::Of(const std::string& charset) {
  Encoding encoding;
  if (charset.empty() || charset == "utf-8" || charset == config::Splitting::kDeclaredCharset)
    return encoding;
  encoding.charset_ = charset;
  Buffer text;
  for (const std::string_view feed : {"\n"sv, "\n\0"sv, "\0\n"sv, "\n\0\0\0"sv, "\0\0\0\n"sv}) {
    const Status converted = ToUtf8(feed, charset, text);
    // The config reports a charset that is not known.
    if (converted.code() != Code::kNotFound && (!converted.ok() || text.view() != "\n")) continue;
    encoding.width_ = feed.size();
    encoding.low_byte_ = feed.find('\n');
    return encoding;
  }
  return Invalid("its charset has no line feed");
}

std::string_view Encoding::Narrow(std::string_view bytes, std::string& scratch) const {
  if (width_ == 1) return bytes;
  scratch.resize(bytes.size() / width_);
  for (std::size_t i = 0; i < scratch.size(); ++i) {
    char unit = bytes[i * width_ + low_byte_];
    for (std::size_t byte = 0; byte < width_; ++byte) {
      if (byte != low_byte_ && bytes[i * width_ + byte] != 0) unit = '\x80';
    }
    scratch[i] = unit;
  }
  return scratch;
}

std::string_view Encoding::ToText(std::string_view bytes, std::string& scratch) const {
  if (is_utf8()) return bytes;
  Buffer converted;
  if (ToUtf8(bytes, charset_, converted).ok()) return scratch = converted.view();
  scratch.clear();
  std::string narrowed;
  for (std::string_view rest = Narrow(bytes, narrowed); !rest.empty();) {
    const std::size_t units = *formats::LengthOfLine(rest, true);
    const bool valid = ToUtf8(bytes.substr(0, units * width_), charset_, converted).ok();
    scratch += valid ? converted.view() : rest.substr(0, units);
    bytes.remove_prefix(units * width_);
    rest.remove_prefix(units);
  }
  return scratch;
}

}  // namespace forebay::files
