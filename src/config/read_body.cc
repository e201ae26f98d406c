// The keys that say how a body splits into records.
#include <algorithm>

#include "base/charset.h"
#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

const Format* ReadFormat(Section& section, const SourceKind& kind, const Format* inherited) {
  std::vector<const Format*> formats = {nullptr};
  std::vector<std::string> names = {"raw"};
  for (const Format* format : kind.formats) names.push_back(formats.emplace_back(format)->name);
  if (inherited == nullptr && section.Has("schema")) inherited = kind.formats.front();
  auto chosen = static_cast<std::size_t>(std::ranges::find(formats, inherited) - formats.begin());
  const Node* written = section.Find("format");
  if (written != nullptr && (Lower(written->text) == "csv" || Lower(written->text) == "tsv")) {
    section.Mistake("format", R"(write "text", with header = true if a line names the columns)");
    return formats[chosen];
  }
  section.Read("format", names, chosen);
  return formats[chosen];
}

void ReadFormatKeys(Section& section, const SourceKind& kind, Splitting& splitting) {
  const Format* chosen = splitting.format;
  if (chosen != nullptr && chosen->read_keys != nullptr)
    chosen->read_keys(section, splitting.options);
  std::set<std::string> keys;
  for (const Format* format : kind.formats) keys.insert(format->keys.begin(), format->keys.end());
  for (const std::string& key : keys) {
    const auto takes_it = [&](const Format& format) {
      return std::ranges::count(format.keys, key) > 0;
    };
    if (section.Has(key) && (chosen == nullptr || !takes_it(*chosen)))
      section.Mistake(key, "applies only to format = " + FormatNames(kind, takes_it));
  }
}

void ReadCharset(Section& section, Splitting& splitting) {
  if (!section.Has("charset")) return;
  splitting.charset = Lower(section.Require("charset").value_or(""));
  if (splitting.charset == "utf-8" || splitting.charset == "utf8") splitting.charset.clear();
  Buffer unused;
  if (splitting.charset.empty() || splitting.charset == Splitting::kDeclaredCharset ||
      ToUtf8("", splitting.charset, unused).ok())
    return;
  section.Mistake(
      "charset",
      R"(must be "declared", or a name that `iconv -l` lists, such as "utf-16le" or "windows-1252")");
}

}  // namespace

std::optional<JsonPath> ReadPath(Section& section, const Node& node) {
  const std::optional<std::string> text = section.Text(node);
  if (!text) return std::nullopt;
  Result<JsonPath> path = ParseJsonPath(*text);
  if (path.ok()) return *std::move(path);
  section.Mistake(node, Message(path.status()));
  return std::nullopt;
}

Status CheckPathSuits(const JsonPath& path, const Splitting& splitting) {
  const bool has_list = splitting.records && splitting.records->Has(PathStep::Kind::kEach);
  if (path.Has(PathStep::Kind::kOwnIndex) && !has_list)
    return Invalid(R"([#] needs the list that it follows, as in records = "$.levels[*]")");
  if (path.gives_key && path.steps.empty() && !(path.from_record && splitting.records))
    return Invalid(R"(only what `records` picks stands under a key, as with records = "$.*")");
  return Ok();
}

std::vector<const Format*> FormatsFor(const SourceKind& kind, const std::vector<Format>& all) {
  std::vector<const Format*> formats;
  for (const Format& format : all) {
    const auto is_needed = [&](const EnvelopeColumn& raw) {
      return raw.column.name == format.needs_column;
    };
    if (format.needs_column.empty() || std::ranges::any_of(kind.raw_columns, is_needed))
      formats.push_back(&format);
  }
  return formats;
}

std::string FormatNames(const SourceKind& kind, const std::function<bool(const Format&)>& wanted) {
  std::vector<std::string> names;
  for (const Format* format : kind.formats) {
    if (wanted(*format)) names.push_back(fmt::format(R"("{}")", format->name));
  }
  return Join(names, " or ");
}

void ReadSplitting(Section& section, const SourceKind& kind, Splitting& splitting) {
  if (kind.has_own_format()) {
    splitting.format = kind.formats.front();
    return;
  }
  const Format* format = ReadFormat(section, kind, splitting.format);
  if (format != splitting.format) splitting = {format, splitting.compression, splitting.charset};
  section.Read("body_compression", {"none", "gzip", "deflate", "zstd"}, splitting.compression);
  ReadCharset(section, splitting);
  ReadFormatKeys(section, kind, splitting);
  if (const Node* records = section.Find("records")) {
    splitting.records = ReadPath(section, *records);
    if (format == nullptr || !format->has_nested_records)
      section.Mistake(*records, "needs a schema, or format = " +
                                    FormatNames(kind, &Format::has_nested_records));
    if (splitting.records && splitting.records->from_record)
      section.Mistake(*records, "must begin with $");
    if (splitting.records &&
        (splitting.records->gives_key || splitting.records->Has(PathStep::Kind::kOwnIndex)))
      section.Mistake(*records, "~ and [#] belong in `fields`");
  }
}

}  // namespace forebay::config
