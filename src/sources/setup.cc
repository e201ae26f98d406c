#include "sources/setup.h"

#include "base/text.h"

namespace forebay::sources {

std::string Answers::Line(const char* key, const char* flag, const std::string& comment) const {
  if (Of(flag).empty()) return "";
  return fmt::format("{} = {}{}\n", key, Quoted(Of(flag)),
                     comment.empty() ? "" : "    # " + comment);
}

std::string Quoted(const std::string& text) {
  return '"' + ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "\"", "\\\"") + '"';
}

}  // namespace forebay::sources
