#include "formats/xml/measure.h"

#include <array>
#include <cstdint>
#include <string>

#include "base/text.h"
#include "formats/cutter.h"

namespace forebay::formats {
namespace {

constexpr std::size_t kNotThere = std::string_view::npos;

// Of the tag, comment or the like that `text` begins with. kNotThere if it has no end yet.
std::size_t LengthOfMarkup(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kEnclosures = {
      {{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}}};
  for (const auto& [open, close] : kEnclosures) {
    if (!text.starts_with(open)) continue;
    const std::size_t end = text.find(close, open.size());
    return end == kNotThere ? kNotThere : end + close.size();
  }
  char quote = 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '<') return at;  // no tag may hold one, so this tag is broken
    if (c == '>' && quote == 0) return at + 1;
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) quote = quote == 0 ? c : '\0';
  }
  return kNotThere;
}

std::string_view NameOfTag(std::string_view tag) {
  return tag.substr(0, tag.find_first_of(" \t\r\n/>", 1));
}

}  // namespace

std::optional<std::size_t> LengthOfXmlDocument(std::string_view text, bool ended) {
  if (!Trim(text.substr(0, *LengthOfLine(text, ended))).starts_with('<'))
    return LengthOfLine(text, ended);
  std::string_view root;
  std::size_t next_root = kNotThere;  // which may also be an element inside this one
  std::int64_t depth = 0;
  for (std::size_t at = text.find('<'); at != kNotThere; at = text.find('<', at)) {
    const std::size_t length = LengthOfMarkup(text.substr(at));
    if (length == kNotThere) break;
    const std::string_view tag = text.substr(at, length);
    if (depth > 0 && (text[at - 1] == '\n' || text[at - 1] == '\r')) {
      if (NameOfTag(tag) == "<?xml") return std::min(next_root, at);
      if (NameOfTag(tag) == root) next_root = std::min(next_root, at);
    }
    at += length;
    if (tag.starts_with("<!") || tag.starts_with("<?")) continue;
    if (root.empty()) root = NameOfTag(tag);
    depth += tag.starts_with("</") ? -1 : (tag.ends_with("/>") ? 0 : 1);
    if (depth <= 0) return at + *LengthOfLine(text.substr(at), ended);
  }
  return ended ? std::optional(std::min(next_root, text.size())) : std::nullopt;
}

}  // namespace forebay::formats
