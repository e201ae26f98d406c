#include "formats/xml/measure.h"

#include <array>
#include <cstdint>
#include <string>

#include "base/text.h"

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

// Up to the end of the line that `at` is in. It is closed if nothing else follows there.
Document ToEndOfLine(std::string_view text, std::size_t at, bool is_event) {
  const std::string_view rest = text.substr(at, *LengthOfLine(text.substr(at), /*ended=*/true));
  return {.length = at + rest.size(), .is_event = is_event, .is_closed = IsBlank(rest)};
}

bool IsRemark(std::string_view tag) {
  return tag.starts_with("<!--") || (tag.starts_with("<?") && NameOfTag(tag) != "<?xml");
}

}  // namespace

std::optional<Document> MeasureXmlDocument(std::string_view text, bool ended, DeadEnd& dead_end) {
  if (!Trim(text.substr(0, *LengthOfLine(text, ended))).starts_with('<'))
    return Document{*LengthOfLine(text, ended)};
  std::string_view root;
  std::size_t next_root = kNotThere;  // which may also be an element inside this one
  std::size_t next_declaration = kNotThere;
  std::vector<const char*> open;  // where each open element begins, the outermost first
  std::int64_t depth = 0;
  bool has_only_remarks = true;
  for (std::size_t at = text.find('<'); at != kNotThere; at = text.find('<', at)) {
    const std::size_t length = LengthOfMarkup(text.substr(at));
    if (length == kNotThere) break;
    const std::string_view tag = text.substr(at, length);
    if (depth > 0 && (text[at - 1] == '\n' || text[at - 1] == '\r')) {
      if (NameOfTag(tag) == "<?xml") {
        next_declaration = at;
        break;
      }
      if (NameOfTag(tag) == root && dead_end.Stops(root)) return Document{at};
      if (NameOfTag(tag) == root) next_root = std::min(next_root, at);
    }
    at += length;
    has_only_remarks &= IsRemark(tag);
    if (has_only_remarks) {
      const std::size_t next = text.find_first_not_of(" \t", at);
      if (next == kNotThere || text[next] == '\n' || text[next] == '\r')
        return ToEndOfLine(text, at, /*is_event=*/false);
      has_only_remarks = text[next] == '<';
    }
    if (tag.starts_with("<!") || tag.starts_with("<?")) continue;
    if (root.empty()) root = NameOfTag(tag);
    depth += tag.starts_with("</") ? -1 : (tag.ends_with("/>") ? 0 : 1);
    if (depth <= 0) return ToEndOfLine(text, at, /*is_event=*/true);
    open.resize(std::min<std::size_t>(depth, kMostPieces), tag.data());
  }
  if (!ended && next_declaration == kNotThere) return std::nullopt;
  dead_end.starts = std::move(open);
  return Document{std::min({next_root, next_declaration, text.size()})};
}

}  // namespace forebay::formats
