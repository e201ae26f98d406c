#include "config/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "base/text.h"

namespace forebay::config {
namespace {

constexpr int kMaxDepth = 64;
// Each dot of a key nests a table. toml++ sets no limit on that, and this many take half of the
// usual stack.
constexpr std::size_t kMaxDots = 15'000;

Status CheckDots(std::string_view text) {
  std::size_t dots = 0;
  int number = 0;
  for (const std::string_view line : Split(text, '\n')) {
    ++number;
    const bool is_header = Trim(line).starts_with('[');
    dots += std::ranges::count(is_header ? line : line.substr(0, line.rfind('=') + 1), '.');
    if (dots > kMaxDots)
      return Fail(Code::kInvalidArgument, "{}: the keys have over {} dots", number, kMaxDots);
  }
  return Ok();
}

Result<Node> Convert(const toml::node& from, std::string_view key, int depth) {
  Node node{.key = std::string(key), .line = static_cast<int>(from.source().begin.line)};
  if (depth > kMaxDepth) {
    return Fail(Code::kInvalidArgument, "{}: nested too deeply; the limit is {} levels", node.line,
                kMaxDepth);
  }
  if (const auto* table = from.as_table()) {
    std::vector<std::pair<std::string_view, const toml::node*>> members;
    for (const auto& [name, child] : *table) members.emplace_back(name.str(), &child);
    std::ranges::stable_sort(members, [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    for (const auto& [name, child] : members) {
      ASSIGN_OR_RETURN(node.children.emplace_back(), Convert(*child, name, depth + 1));
    }
  } else if (const auto* array = from.as_array()) {
    node.kind = Node::Kind::kArray;
    for (const toml::node& item : *array) {
      ASSIGN_OR_RETURN(node.children.emplace_back(), Convert(item, key, depth + 1));
    }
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
    if (const auto* date = from.as_date()) node.text = (std::ostringstream() << *date).str();
  }
  return node;
}

// A failure begins with the number of its line.
Result<Node> ParseDocument(std::string_view text) try {
  RETURN_IF_ERROR(CheckDots(text));
  return Convert(toml::parse(text), "", 0);
} catch (const toml::parse_error& error) {
  // The parser's own description quotes the file, which may hold secrets.
  return Fail(Code::kInvalidArgument,
              "{}: not valid TOML at column {}. Each line is [section] or key = value, and neither "
              "is given twice. Text goes in straight quotes, single ones if it has a backslash. "
              "A {{ }} stays on one line, with no last comma; true and false are in lower case. "
              "Use plain spaces, and save the file as UTF-8",
              error.source().begin.line, error.source().begin.column);
}

}  // namespace

Result<Node> ReadDocument(const std::filesystem::path& file, std::string_view text) {
  Result<Node> document = ParseDocument(text);
  if (document.ok()) return document;
  return Fail(Code::kInvalidArgument, "{}:{}", file.string(), Message(document.status()));
}

}  // namespace forebay::config
