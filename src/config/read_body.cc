// The keys that say how to read a body: how it splits into records, and what its values mean.
#include "base/charset.h"
#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

void ReadDelimiter(Section& section, Splitting& splitting) {
  const Node* node = section.Find("field_delimiter");
  if (node == nullptr) return;
  // Taken as written, since a space or a tab is a delimiter like any other.
  const bool tab = node->text == "\\t" || EqualIgnoringCase(node->text, "tab");
  splitting.field_delimiter = tab ? "\t" : node->text;
  if (node->kind != Node::Kind::kString || node->text.empty() || node->text.size() > 8 ||
      node->text.find_first_of("\"\r\n") != std::string::npos) {
    section.Mistake(*node, "must be 1 to 8 bytes, with no double quote or line break");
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

void ReadEpochUnits(Section& section, RowShape& shape) {
  const auto read = [&](Section& from, const std::string& key, const std::string& column) {
    const std::vector<std::string> words = {
        "s", "ms", "us", "ns", "seconds", "milliseconds", "microseconds", "nanoseconds"};
    if (const auto index = from.Choose(key, words)) {
      shape.values.epoch_units[Lower(column)] = static_cast<EpochUnit>(*index % 4);
    }
  };
  const Node* node = section.Find("epoch_unit");
  if (node == nullptr) return;
  shape.values.epoch_units.clear();
  if (node->kind != Node::Kind::kTable) return read(section, "epoch_unit", "");
  Section units = *section.Table("epoch_unit");
  for (const Column& column : shape.schema) read(units, column.name, column.name);
  if (shape.schema.empty()) {
    for (const Node& member : units.members()) read(units, member.key, member.key);
  }
  units.RefuseOtherKeys();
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

void ReadSplitting(Section& section, const SourceKind& kind, Splitting& splitting) {
  Format format = splitting.format;
  if (format == Format::kRaw && section.Has("schema")) format = Format::kJson;
  std::vector<std::string> formats = {"raw", "json", "text"};
  if (!kind.own_format.empty()) formats.push_back(kind.own_format);
  section.Read("format", formats, format);
  if (format != splitting.format) splitting = {format, splitting.compression, splitting.charset};
  section.Read("body_compression", {"none", "gzip", "deflate", "zstd"}, splitting.compression);
  ReadCharset(section, splitting);
  ReadDelimiter(section, splitting);
  section.Read("header", splitting.header);
  for (const char* key : {"field_delimiter", "header"}) {
    if (section.Has(key) && format != Format::kText)
      section.Mistake(key, R"(applies only to format = "text")");
  }
  if (const Node* records = section.Find("records")) {
    splitting.records = ReadPath(section, *records);
    if (format != Format::kJson) section.Mistake(*records, R"(needs a schema, or format = "json")");
    if (splitting.records && splitting.records->from_record)
      section.Mistake(*records, "must begin with $");
  }
}

void ReadValueRules(Section& section, RowShape& shape) {
  ValueRules& rules = shape.values;
  ReadEpochUnits(section, shape);
  std::string zone_name;
  section.Read("time_zone", zone_name);
  if (const auto zone = TimeZone::Find(zone_name); zone.ok()) {
    rules.zone = *zone;
  } else if (!zone_name.empty()) {
    section.Mistake("time_zone", Message(zone.status()));
  }
  if (const auto order = section.Choose("date_order", {"mdy", "dmy"}))
    rules.date_order = static_cast<DateOrder>(*order);
  section.Read("decimal_mark", {".", ","}, rules.decimal_comma);
  section.Read("on_bad_value", {"bad_event", "null"}, rules.on_bad_value);
}

}  // namespace forebay::config
