#include "sources/tags/tag_list.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "sources/tags/tags_file.h"

namespace forebay::tags {
namespace {

constexpr std::size_t kLongestTagName = 512;
// One wrong column would otherwise give a line for each of thousands of tags.
constexpr int kMostMistakesOfAFile = 10;

using OnEntry = std::function<void(const TagEntry&)>;

void ReadInlineTag(config::Section& list, const config::Node& tag, const TagFields& fields,
                   const OnEntry& visit) {
  TagEntry entry{.name = tag.key, .mistake = [&](auto what) { list.Mistake(tag, what); }};
  bool sound = true;
  const auto take = [&](const std::string& field, const config::Node& node) {
    const auto text = node.kind == config::Node::Kind::kReal ? node.text : list.Text(node);
    sound &= text.has_value();
    if (text && !text->empty() && !entry.fields.emplace(field, *text).second)
      entry.mistake(field + " is given twice, in different letter case");
  };
  if (tag.kind != config::Node::Kind::kTable) {
    if (fields.short_form.empty())
      return entry.mistake("expected { KEY = VALUE } with some of: " + Join(fields.names, ", "));
    take(fields.short_form, tag);
  }
  for (const config::Node& member : tag.children) {
    if (std::ranges::count(fields.names, Lower(member.key)) == 0)
      return entry.mistake(
          fmt::format("unknown key {}; did you mean {}? A tag's name that has a dot needs quotes",
                      member.key, Nearest(member.key, fields.names)));
    take(Lower(member.key), member);
  }
  if (sound) visit(entry);
}

void ReadFileOfTags(config::Section& section, const TagFields& fields, const OnEntry& visit) {
  std::optional<std::string> bytes = section.ReadFileContent("tags_file");
  if (!bytes) return;
  int mistakes = 0;
  const auto mistake = [&](std::int64_t line, std::string_view what) {
    if (++mistakes <= kMostMistakesOfAFile)
      section.Mistake("tags_file", fmt::format("line {}: {}", line, what));
  };
  const Status read =
      ParseTagsFile(*std::move(bytes), fields, [&](auto line, Result<TagEntry> tag) {
        if (!tag.ok()) return mistake(line, Message(tag.status()));
        tag->mistake = [&](std::string_view what) { mistake(line, what); };
        visit(*tag);
      });
  if (!read.ok()) section.Mistake("tags_file", Message(read));
  if (mistakes > kMostMistakesOfAFile)
    section.Mistake("tags_file", "and " + Counted(mistakes - kMostMistakesOfAFile, "more mistake"));
}

}  // namespace

std::string TagEntry::Text(const std::string& field) const {
  return fields.contains(field) ? fields.at(field) : "";
}

std::optional<std::int64_t> TagEntry::Integer(const std::string& field, config::Range range) const {
  if (!fields.contains(field)) return std::nullopt;
  std::string_view text = fields.at(field);
  // A data frame with an empty cell saves the rest of that column as 100.0.
  if (text.ends_with(".0") || text.ends_with(",0")) text.remove_suffix(2);
  const auto number = ParseNumber(text);
  if (number && *number >= range.least && *number <= range.most) return number;
  mistake(fmt::format("{} must be a whole number from {} to {}", field, range.least, range.most));
  return std::nullopt;
}

std::optional<double> TagEntry::Real(const std::string& field) const {
  if (!fields.contains(field)) return std::nullopt;
  std::string_view text = fields.at(field);
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::size_t comma = text.find(',');
  if (comma != std::string_view::npos && text.size() == comma + 4 &&
      ParseNumber(text.substr(0, comma)).value_or(0) != 0) {
    mistake(field + " has a comma that may mark decimals or thousands; write it with a point");
    return std::nullopt;
  }
  const auto number = ParseNumber<double>(ReplaceAll(text, ",", "."));
  if (number && std::isfinite(*number)) return number;
  mistake(field + " must be a number, such as 0.1");
  return std::nullopt;
}

void ReadTagList(config::Section& section, const TagFields& fields, const OnEntry& visit) {
  std::set<std::string> names;
  const OnEntry check_name = [&](const TagEntry& entry) {
    if (entry.name.empty() || entry.name.size() > kLongestTagName ||
        Printable(entry.name) != entry.name)
      return entry.mistake("a tag's name is 1 to 512 printable characters");
    if (!names.insert(entry.name).second) return entry.mistake("an earlier tag has the same name");
    if (names.size() <= kMaxTags) visit(entry);
  };
  section.ReadDraft([&] {
    std::optional<config::Section> list = section.Table("tags");
    if (list) {
      for (const config::Node& tag : list->members()) ReadInlineTag(*list, tag, fields, check_name);
    }
    if (section.Has("tags_file")) {
      ReadFileOfTags(section, fields, check_name);
    } else if (!list || list->members().empty()) {
      section.Mistake("tags", "missing; list the tags here, or in a tags_file");
    }
    if (names.size() > kMaxTags) section.Mistake("tags", "a source may have 50,000 at most");
    if (!names.empty())
      section.NoteTagNames({{names.begin(), names.end()}, section.Has("tags_file")});
  });
}

}  // namespace forebay::tags
