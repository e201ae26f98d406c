#include "config/document.h"

#include <toml++/toml.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace forebay::config {
namespace {

constexpr std::size_t kMaxFileBytes = 1 << 20;
constexpr std::size_t kMaxDotsPerLine = 4096;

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
  } else if (const auto* boolean = from.as_boolean()) {
    node.kind = Node::Kind::kBoolean;
    node.text = boolean->get() ? "true" : "false";
  } else {
    node.kind = Node::Kind::kOther;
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
  for (std::size_t i = 0; i < lines.size(); ++i) {
    // The parser limits nested brackets, but not the tables that a dotted key nests.
    if (std::cmp_greater(std::ranges::count(lines[i], '.'), kMaxDotsPerLine)) {
      return Fail(Code::kInvalidArgument, "{}:{}: nested too deeply", file.string(), i + 1);
    }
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
