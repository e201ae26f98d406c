// The keys of a source that shape its rows.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

constexpr std::size_t kMaxColumns = 2000;
constexpr std::string_view kNameRule =
    "a column's name is 1 to 255 letters, digits and underscores";

bool IsColumnName(const std::string& name) { return IsWord(name) && name.size() <= 255; }

void ReadSchema(Section& schema, RowShape& shape) {
  for (const Node& member : schema.members()) {
    const auto text = schema.Text(member);
    if (!text) continue;
    Result<Column> column = ParseColumnType(*text);
    Status status = column.status();
    if (status.ok() && shape.record_type == RecordType::kProtobuf) {
      status = CheckFitsProtobuf(*column);
    }
    if (!status.ok() || !IsColumnName(member.key)) {
      schema.Mistake(member, status.ok() ? std::string(kNameRule) : Message(status));
      continue;
    }
    column->name = member.key;
    shape.schema.push_back(*std::move(column));
  }
  if (schema.members().empty()) schema.Mistake("", "has no column; remove it to use the table's");
}

void ReadDelimiter(Section& section, RowShape& shape) {
  const Node* node = section.Find("field_delimiter");
  if (node == nullptr) return;
  // Taken as written, since a space or a tab is a delimiter like any other.
  const bool tab = node->text == "\\t" || EqualIgnoringCase(node->text, "tab");
  shape.field_delimiter = tab ? "\t" : node->text;
  if (shape.format != Format::kText) {
    section.Mistake(*node, "applies only to format = \"text\"");
  } else if (node->kind != Node::Kind::kString || node->text.empty() || node->text.size() > 8 ||
             node->text.find_first_of("\"\r\n") != std::string::npos) {
    section.Mistake(*node, "must be 1 to 8 bytes, with no double quote or line break");
  }
}

void ReadEpochUnits(Section& section, RowShape& shape) {
  const auto read = [&](Section& from, const std::string& key, const std::string& column) {
    const std::vector<std::string> words = {
        "s", "ms", "us", "ns", "seconds", "milliseconds", "microseconds", "nanoseconds"};
    if (const auto index = from.Choose(key, words)) {
      shape.times.epoch_units[Lower(column)] = static_cast<EpochUnit>(*index % 4);
    }
  };
  const Node* node = section.Find("epoch_unit");
  if (node == nullptr || node->kind != Node::Kind::kTable) return read(section, "epoch_unit", "");
  Section units = *section.Table("epoch_unit");
  for (const Column& column : shape.schema) read(units, column.name, column.name);
  if (shape.schema.empty()) {
    for (const Node& member : units.members()) read(units, member.key, member.key);
  }
  units.RefuseOtherKeys();
}

// Reads `columns`, whose keys name raw columns, properties or annotations.
class ColumnsReader {
 public:
  ColumnsReader(Section& section, const SourceKind& kind, bool typed)
      : section_(section), has_properties_(kind.has_properties), columns_(kind.raw_columns) {
    for (const EnvelopeColumn& column : columns_) raw_names_.push_back(column.column.name);
    bool identity = !typed;
    section_.Read("identity", identity);
    for (EnvelopeColumn& column : columns_) {
      if (column.identity ? !identity : typed) column.column.name.clear();
    }
  }

  std::vector<EnvelopeColumn> Read() {
    for (const Node& member : section_.members()) {
      if (member.kind == Node::Kind::kTable && !member.children.empty()) {
        for (const Node& child : member.children) Take(member.key + "." + child.key, child);
      } else if (!EqualIgnoringCase(member.key, "identity")) {
        Take(member.key, member);
      }
    }
    std::erase_if(columns_, [](const auto& column) { return column.column.name.empty(); });
    return std::move(columns_);
  }

 private:
  void Take(const std::string& key, const Node& node) {
    const auto raw = std::ranges::find(raw_names_, ReplaceAll(Lower(key), "-", "_"));
    if (raw != raw_names_.end()) return Name(columns_[raw - raw_names_.begin()], *raw, node);

    EnvelopeColumn column{.fact = Fact::kAnnotationOrProperty, .key = key};
    const std::size_t dot = key.find('.');
    const std::string prefix = dot == std::string::npos ? "" : Lower(key.substr(0, dot));
    if (prefix == "property" || prefix == "properties") column.fact = Fact::kProperty;
    if (prefix == "annotation" || prefix == "annotations") column.fact = Fact::kAnnotation;
    if (column.fact != Fact::kAnnotationOrProperty) column.key = key.substr(dot + 1);
    // A plain word is more likely a misspelt column than a property.
    if (!has_properties_ || IsWord(key)) {
      return section_.Mistake(
          node,
          fmt::format("not a raw column; the nearest is {}{}", Nearest(key, raw_names_),
                      has_properties_ ? ". For one of the event's own, write \"property.NAME\" or "
                                        "\"annotation.NAME\""
                                      : ""));
    }
    Name(column, ReplaceAll(ReplaceAll(column.key, "-", "_"), ".", "_"), node);
    columns_.push_back(std::move(column));
  }

  void Name(EnvelopeColumn& column, const std::string& usual_name, const Node& node) {
    const std::string text = section_.Text(node).value_or("false");
    if (EqualIgnoringCase(text, "false")) return column.column.name.clear();
    column.column.name = EqualIgnoringCase(text, "true") ? usual_name : text;
    if (!IsColumnName(column.column.name)) section_.Mistake(node, kNameRule);
  }

  Section& section_;
  const bool has_properties_;
  std::vector<EnvelopeColumn> columns_;  // one with no name is left out
  std::vector<std::string> raw_names_;
};

void CheckNames(Section& section, const RowShape& shape) {
  std::set<std::string> names;
  for (const Column& column : DeclaredColumns(shape)) {
    if (names.insert(Lower(column.name)).second) continue;
    section.Mistake(section.Has("columns") ? "columns" : "schema",
                    fmt::format("two columns would be named {}", column.name));
  }
  if (names.size() > kMaxColumns) section.Mistake("schema", "Zerobus takes at most 2,000 columns");
  if (shape.format == Format::kRaw && names.empty()) section.Mistake("columns", "leaves no column");
}

}  // namespace

RowShape ReadRowShape(Section& section, const SourceKind& kind) {
  RowShape shape{.kind = kind.name, .format = section.Has("schema") ? Format::kJson : Format::kRaw};
  section.Read("format", {"raw", "json", "text"}, shape.format);
  section.Read("record_type", {"json", "protobuf"}, shape.record_type);
  if (kind.read_shape != nullptr) kind.read_shape(section, shape);
  const bool typed = shape.format != Format::kRaw;
  for (const char* key : {"schema", "time_zone", "epoch_unit"}) {
    if (section.Has(key) && !typed) section.Mistake(key, R"(needs format = "json" or "text")");
  }
  if (auto schema = section.Table("schema")) ReadSchema(*schema, shape);
  ReadDelimiter(section, shape);
  ReadEpochUnits(section, shape);
  std::string zone_name;
  section.Read("time_zone", zone_name);
  if (const auto zone = TimeZone::Find(zone_name); zone.ok()) {
    shape.times.zone = *zone;
  } else if (!zone_name.empty()) {
    section.Mistake("time_zone", Message(zone.status()));
  }

  section.Read("rescue_column", shape.rescue_column);
  if (!shape.rescue_column.empty() && !typed) {
    section.Mistake("rescue_column", R"(needs format = "json" or "text")");
  } else if (!shape.rescue_column.empty() && !IsColumnName(shape.rescue_column)) {
    section.Mistake("rescue_column", kNameRule);
  }
  section.ReadSeconds("schema_refresh_seconds", {1, 86'400}, shape.schema_refresh);
  if (section.Has("schema_refresh_seconds") && (!typed || section.Has("schema"))) {
    section.Mistake("schema_refresh_seconds", "applies only to a format with no schema");
  }

  if (auto columns = section.Table("columns")) {
    shape.envelope = ColumnsReader(*columns, kind, typed).Read();
  } else if (!typed) {
    shape.envelope = kind.raw_columns;
  }
  CheckNames(section, shape);
  return shape;
}

}  // namespace forebay::config
