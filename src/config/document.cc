#include "config/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "base/files.h"
#include "base/text.h"

namespace forebay::config {
namespace {

constexpr std::size_t kMaxFileBytes = 1 << 20;
constexpr int kMaxDepth = 64;

// The length of the string or comment that `text` begins with.
std::size_t SkippedLength(std::string_view text) {
  if (text[0] == '#') return std::min(text.find('\n'), text.size());
  const std::string three(3, text[0]);
  const std::string_view quote = text.substr(0, text.starts_with(three) ? 3 : 1);
  std::size_t at = quote.size();
  while (at < text.size() && !text.substr(at).starts_with(quote))
    at += text[0] == '"' && text[at] == '\\' ? 2 : 1;
  // A multi-line string may end in quotes of its own.
  while (quote.size() == 3 && at + 3 < text.size() && text[at + 3] == text[0]) ++at;
  return std::min(at + quote.size(), text.size());
}

// The offset at which the document is nested too deeply, if it is. toml++ limits brackets, but not
// the tables that dotted keys nest, and it would overflow the stack on those.
std::optional<std::size_t> FindTooDeep(std::string_view text) {
  std::vector<int> open = {0};  // the depth at the start of the line, and inside each open bracket
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'' || c == '#') at += SkippedLength(text.substr(at)) - 1;
    if (c == '.') ++depth;
    if (c == '[' || c == '{') open.push_back(++depth);
    if ((c == ']' || c == '}') && open.size() > 1) open.pop_back();
    if (c == ',' || c == '\n') depth = open.back();
    if (depth > kMaxDepth) return at;
  }
  return std::nullopt;
}

Node Convert(const toml::node& from, std::string_view key) {
  Node node{.key = std::string(key), .line = static_cast<int>(from.source().begin.line)};
  if (const auto* table = from.as_table()) {
    std::vector<std::pair<std::string_view, const toml::node*>> members;
    for (const auto& [name, child] : *table) members.emplace_back(name.str(), &child);
    std::ranges::stable_sort(members, [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    for (const auto& [name, child] : members) node.children.push_back(Convert(*child, name));
  } else if (const auto* array = from.as_array()) {
    node.kind = Node::Kind::kArray;
    for (const toml::node& item : *array) node.children.push_back(Convert(item, key));
  } else if (const auto* text = from.as_string()) {
    node.kind = Node::Kind::kString;
    node.text = text->get();
  } else if (const auto* integer = from.as_integer()) {
    node.kind = Node::Kind::kInteger;
    node.text = std::to_string(integer->get());
  } else if (const auto* real = from.as_floating_point()) {
    node.kind = Node::Kind::kReal;
    node.text = fmt::format("{}", real->get());
  } else if (const auto* boolean = from.as_boolean()) {
    node.kind = Node::Kind::kBoolean;
    node.text = boolean->get() ? "true" : "false";
  } else {
    node.kind = Node::Kind::kOther;
    if (const auto* time = from.as_date_time()) node.text = (std::ostringstream() << *time).str();
  }
  return node;
}

// The parser's description, without the parts in which it quotes the file.
std::string Explain(std::string_view description, std::string_view line) {
  if (line.find("\xE2\x80\x9C") != std::string_view::npos ||
      line.find("\xE2\x80\x98") != std::string_view::npos) {
    return "it has curly quotes; use straight ones";
  }
  if (line.find("\xC2\xA0") != std::string_view::npos) {
    return "it has a no-break space, as pasted from a web page; type a plain one";
  }
  if (description.find("redefine") != std::string_view::npos) {
    return "this key or section is given twice";
  }
  if (description.find("escape") != std::string_view::npos) {
    return "a backslash starts an escape inside double quotes; use single quotes";
  }
  if (!IsUtf8(line)) return "it is not UTF-8; save the file as UTF-8";
  const std::size_t colon = description.find(':');
  return Lower(description.substr(0, std::min(colon, description.find('\'')))) +
         "; each line is [section] or key = value, with text in quotes";
}

}  // namespace

Result<Node> ReadDocument(const std::filesystem::path& file) {
  const Result<std::string> text = ReadTextFile(file, kMaxFileBytes);
  if (!text.ok()) return Fail(Code::kInvalidArgument, "{}", Message(text.status()));
  const std::vector<std::string_view> lines = Split(*text, '\n');
  if (const auto at = FindTooDeep(*text)) {
    return Fail(Code::kInvalidArgument, "{}:{}: nested too deeply; the limit is {} levels",
                file.string(), std::ranges::count(text->substr(0, *at), '\n') + 1, kMaxDepth);
  }
  try {
    return Convert(toml::parse(*text), "");
  } catch (const toml::parse_error& error) {
    const std::size_t line = std::clamp<std::size_t>(error.source().begin.line, 1, lines.size());
    return Fail(Code::kInvalidArgument, "{}:{}: not valid TOML at column {}: {}", file.string(),
                line, error.source().begin.column, Explain(error.description(), lines[line - 1]));
  }
}

}  // namespace forebay::config
