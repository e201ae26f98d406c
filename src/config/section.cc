#include "config/section.h"

#include <unistd.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/files.h"
#include "base/text.h"
#include "base/time_text.h"
#include "config/config.h"

namespace forebay::config {

std::string Section::PathOf(const std::string& key) const {
  return path_.empty() || key.empty() ? path_ + key : path_ + "." + key;
}

void Section::NoteDefault(const std::string& key, const std::string& text) {
  reading_->defaults[key].insert(text);
}

bool Section::LeaveToGateways(std::string_view what) {
  if (reading_->left_to_gateways == nullptr) return false;
  reading_->left_to_gateways->insert(Printable(what));
  return true;
}

void Section::Mistake(const Node& node, std::string_view what) {
  reading_->mistakes.emplace_back(node.line, fmt::format("{}: {}", PathOf(node.key), what));
}

void Section::Mistake(const std::string& key, std::string_view what) {
  const Node* node = key.empty() ? nullptr : Find(key);
  Mistake(Node{.key = key, .line = (node == nullptr ? table_ : node)->line}, what);
}

void Section::ReadDraft(const std::function<void()>& read) {
  const bool apart = reading_->drafts == Drafts::kTolerated;
  if (apart) reading_->mistakes.swap(reading_->mistakes_in_drafts);
  read();
  if (apart) reading_->mistakes.swap(reading_->mistakes_in_drafts);
}

void Section::NoteTagNames(TagNames tags) { reading_->tag_names[path_] = std::move(tags); }

const TagNames* Section::FindTagNames() const {
  for (const auto& [source, names] : reading_->tag_names) {
    if (path_.starts_with(source + ".")) return &names;
  }
  return nullptr;
}

const Node* Section::Find(const std::string& key) {
  if (std::ranges::count(valid_keys_, key) == 0) valid_keys_.push_back(key);
  reading_->defaults[key];
  const auto found = std::ranges::find_if(
      table_->children, [&](const Node& child) { return EqualIgnoringCase(child.key, key); });
  return found == table_->children.end() ? nullptr : &*found;
}

std::optional<std::string> Section::Text(const Node& node) {
  if (node.kind == Node::Kind::kInteger || node.kind == Node::Kind::kBoolean) return node.text;
  if (node.kind != Node::Kind::kString) {
    Mistake(node, "expected text in quotes, a whole number, true or false");
    return std::nullopt;
  }
  const Result<std::string> expanded = reading_->variables.Expand(node.text);
  const Code code = expanded.status().code();
  if (UsesVariables(node.text) && code != Code::kInvalidArgument && LeaveToGateways(node.text) &&
      !expanded.ok())
    return std::nullopt;
  if (!expanded.ok()) {
    Mistake(node, Message(expanded.status()));
    return std::nullopt;
  }
  std::string text(Trim(*expanded));
  if (Printable(text) == text) return text;
  Mistake(node, "holds a line break or another control character");
  return std::nullopt;
}

std::optional<std::string> Section::Text(const std::string& key) {
  const Node* node = Find(key);
  return node == nullptr ? std::nullopt : Text(*node);
}

std::optional<std::string> Section::Require(const std::string& key) {
  if (!Has(key)) Mistake(key, "missing");
  std::optional<std::string> text = Text(key);
  if (text != "") return text;
  Mistake(key, "is empty");
  return std::nullopt;
}

void Section::Read(const std::string& key, std::string& value) {
  if (!value.empty()) NoteDefault(key, value);
  if (Has(key)) value = Require(key).value_or(value);
}

std::optional<std::size_t> Section::Choose(const std::string& key,
                                           const std::vector<std::string>& words) {
  const auto text = Text(key);
  if (!text) return std::nullopt;
  const auto found = std::ranges::find(words, Lower(*text));
  if (found != words.end()) return found - words.begin();
  Mistake(key, "must be one of: " + Join(words, ", "));
  return std::nullopt;
}

void Section::Read(const std::string& key, bool& value) { Read(key, {"false", "true"}, value); }

void Section::Read(const std::string& key, Range range, std::int64_t& value) {
  NoteDefault(key, std::to_string(value));
  const auto text = Text(key);
  if (!text) return;
  const auto number = ParseNumber(*text);
  if (number && *number >= range.least && *number <= range.most) {
    value = *number;
  } else {
    Mistake(key, fmt::format("must be a whole number from {} to {}", range.least, range.most));
  }
}

void Section::ReadMillis(const std::string& key, Range range, Duration& value) {
  std::int64_t count = Millis(value);
  Read(key, range, count);
  value = std::chrono::milliseconds(count);
}

void Section::ReadSeconds(const std::string& key, Range range, Duration& value) {
  std::int64_t count = value / 1s;
  Read(key, range, count);
  value = std::chrono::seconds(count);
}

void Section::ReadSize(const std::string& key, Range range, std::int64_t& value) {
  NoteDefault(key, std::to_string(value));
  const auto text = Text(key);
  if (!text) return;
  const auto size = ParseSize(*text);
  if (size && *size >= range.least && *size <= range.most) {
    value = *size;
  } else {
    Mistake(key, fmt::format("must be a size from {} to {}, written like \"512KiB\" (powers of "
                             "1024) or \"1.5GB\" (of 1000)",
                             FormatBytes(range.least), FormatBytes(range.most)));
  }
}

void Section::ReadSpan(const std::string& key, Duration& value) {
  const auto text = Text(key);
  if (!text) return;
  if (const auto micros = ParseSpan(Lower(*text) == "none" ? "0" : *text)) {
    value = std::chrono::microseconds(*micros);
  } else {
    Mistake(key, R"(must be a length of time with its unit, written like "30m", "36h" or "7d"; )"
                 "minutes are a small m, and months are written as days");
  }
}

std::string Section::Variable(const std::string& name) const {
  return std::string(Trim(reading_->variables.Expand("${" + name + "}").value_or("")));
}

std::filesystem::path Section::Resolve(const std::string& path) const {
  std::filesystem::path resolved =
      (std::filesystem::absolute(reading_->file).parent_path() / path).lexically_normal();
  if (!resolved.has_filename()) resolved = resolved.parent_path();
  // Every key that names a file comes through here, so none can forget to keep it from the sources.
  if (!path.empty() && path != ".") reading_->named_files.push_back(resolved);
  return resolved;
}

void Section::ReadFileName(const std::string& key, std::string& value) {
  const auto text = Has(key) ? Require(key) : std::nullopt;
  if (!text) return;
  value = Resolve(*text);
  if (!LeaveToGateways(*text) && ::access(value.c_str(), R_OK) != 0)
    Mistake(key, "cannot read the file: " + ErrnoText(errno));
}

std::optional<std::string> Section::ReadFileContent(const std::string& key) {
  constexpr std::size_t kMaxBytes = 4 << 20;
  const auto name = Has(key) ? Require(key) : std::nullopt;
  if (!name) return std::nullopt;
  const std::string path = Resolve(*name);
  const bool has_copy = reading_->copies != nullptr && reading_->copies->contains(path);
  Result<std::string> content = has_copy ? reading_->copies->at(path) : ReadFile(path, kMaxBytes);
  const bool is_left = LeaveToGateways(*name);
  if (!content.ok()) {
    if (!is_left) Mistake(key, Message(content.status()));
    return std::nullopt;
  }
  reading_->files[Lower(PathOf(key))] = Digest(*content);
  std::size_t kept_bytes = content->size();
  for (const auto& [other, bytes] : reading_->contents) kept_bytes += bytes.size();
  if (kept_bytes <= kMostKeptFileBytes) reading_->contents[path] = *content;
  return *std::move(content);
}

std::optional<Section> Section::Table(const std::string& key) {
  const Node* node = Find(key);
  if (node == nullptr) return std::nullopt;
  if (node->kind == Node::Kind::kTable) return Section(*reading_, *node, PathOf(key));
  Mistake(key, fmt::format("expected a section, as in [{}]", PathOf(key)));
  return std::nullopt;
}

std::vector<Section> Section::Tables() {
  std::vector<Section> tables;
  for (const Node& child : table_->children) {
    if (auto table = Table(child.key)) tables.push_back(*std::move(table));
  }
  RefuseOtherKeys();
  return tables;
}

void Section::RefuseOtherKeys() {
  for (const Node& child : table_->children) {
    const auto same = [&](const std::string& key) { return EqualIgnoringCase(key, child.key); };
    if (std::ranges::none_of(valid_keys_, same)) {
      Mistake(child, "unknown key; did you mean " + Nearest(child.key, valid_keys_) + "?");
    } else if (Find(child.key) != &child) {
      Mistake(child, "given twice, in different letter case");
    }
  }
}

}  // namespace forebay::config
