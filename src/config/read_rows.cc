// The keys of a source or a route that say which columns its rows have.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

constexpr std::size_t kMaxColumns = 2000;

void ReadSchema(Section& schema, RowShape& shape) {
  for (const Node& member : schema.members()) {
    const auto text = schema.Text(member);
    if (!text) continue;
    Result<Column> column = ParseColumnType(*text);
    Status status = column.status();
    if (status.ok() && shape.record_type == RecordType::kProtobuf) {
      status = CheckFitsProtobuf(*column);
    }
    if (!status.ok()) schema.Mistake(member, Message(status));
    if (!status.ok() || !CheckColumnName(schema, member, member.key)) continue;
    column->name = member.key;
    shape.schema.push_back(*std::move(column));
  }
  if (schema.members().empty()) schema.Mistake("", "has no column; remove it to use the table's");
}

void ReadField(Section& fields, const Node& member, RowShape& shape) {
  std::vector<JsonPath> paths;
  for (const Node& item :
       member.kind == Node::Kind::kArray ? member.children : std::vector{member}) {
    std::optional<JsonPath> path = ReadPath(fields, item);
    if (!path) return;
    if (const Status suits = CheckPathSuits(*path, shape.splitting); !suits.ok())
      return fields.Mistake(member, Message(suits));
    paths.push_back(*std::move(path));
  }
  if (paths.empty()) return fields.Mistake(member, "the list has no path");
  if (CheckColumnName(fields, member, member.key))
    shape.fields.push_back({member.key, paths.front(), {paths.begin() + 1, paths.end()}});
}

void ReadFields(Section& fields, RowShape& shape) {
  std::vector<std::string> names(shape.schema.size());
  std::ranges::transform(shape.schema, names.begin(),
                         [](const Column& c) { return Lower(c.name); });
  for (const Node& member : fields.members()) {
    if (!names.empty() && std::ranges::count(names, Lower(member.key)) == 0) {
      fields.Mistake(member,
                     "the schema has no such column; the nearest is " + Nearest(member.key, names));
    } else {
      ReadField(fields, member, shape);
    }
  }
  if (shape.splitting.fills_by_position())
    fields.Mistake("", "the fields of text have names only with header = true");
}

void ReadConstants(Section& constants, RowShape& shape) {
  for (const Node& member : constants.members()) {
    const auto text = member.kind == Node::Kind::kReal ? member.text : constants.Text(member);
    if (text && CheckColumnName(constants, member, member.key))
      shape.envelope.push_back({.column = {member.key}, .fact = Fact::kConstant, .key = *text});
  }
}

// Where the fields are fixed, a column of another name would stay NULL for ever.
void CheckFixedFields(Section& section, const RowShape& shape) {
  const Format& format = *shape.splitting.format;
  std::vector<std::string> names = format.optional_fields;
  for (const Column& column : format.columns) names.push_back(column.name);
  const std::string known = Join(names, ", ");
  for (const Field& field : shape.fields) names.push_back(Lower(field.column));
  for (const EnvelopeColumn& column : shape.envelope) names.push_back(Lower(column.column.name));
  for (const Column& column : shape.schema) {
    if (std::ranges::count(names, Lower(column.name)) == 0)
      section.Mistake("schema",
                      fmt::format("nothing would fill the column {}; map it with `fields`, or "
                                  "name one of: {}",
                                  column.name, known));
  }
}

void CheckNames(Section& section, const RowShape& shape) {
  std::set<std::string> names;
  for (const Column& column : DeclaredColumns(shape)) {
    if (names.insert(Lower(column.name)).second) continue;
    section.Mistake(section.Has("columns") ? "columns" : "schema",
                    fmt::format("two columns would be named {}", column.name));
  }
  if (names.size() > kMaxColumns) section.Mistake("schema", "Zerobus takes at most 2,000 columns");
  if (!shape.typed() && names.empty()) section.Mistake("columns", "leaves no column");

  std::set<std::string> filled = {Lower(shape.rescue_column)};
  const auto fill = [&](const char* key, const std::string& column) {
    if (!filled.insert(Lower(column)).second)
      section.Mistake(key, fmt::format("column {} would get two values", column));
  };
  for (const EnvelopeColumn& column : shape.envelope) {
    if (column.fact == Fact::kConstant) fill("constants", column.column.name);
    filled.insert(Lower(column.column.name));
  }
  for (const Field& field : shape.fields) fill("fields", field.column);
}

RowShape Inherited(const RowShape& source) {
  RowShape shape{.kind = source.kind,
                 .message_encoding = source.message_encoding,
                 .splitting = source.splitting,
                 .values = source.values,
                 .record_type = source.record_type};
  shape.values.on_bad_value = OnBadValue::kBadEvent;
  return shape;
}

}  // namespace

RowShape ReadRowShape(Section& section, const SourceKind& kind, const RowShape* source) {
  RowShape shape = source != nullptr ? Inherited(*source) : RowShape{.kind = kind.name};
  ReadSplitting(section, kind, shape.splitting);
  section.Read("record_type", {"json", "protobuf", "arrow"}, shape.record_type);
  if (kind.read_shape != nullptr && source == nullptr) kind.read_shape(section, shape);
  for (const char* key :
       {"schema", "fields", "time_zone", "epoch_unit", "date_order", "decimal_mark", "on_bad_value",
        "rescue_column", "time_format", "null_values", "binary_encoding"}) {
    if (section.Has(key) && !shape.typed())
      section.Mistake(key, "needs format = " + FormatNames(kind, [](const Format& format) {
                             return format.columns.empty();
                           }));
  }
  if (auto schema = section.Table("schema")) ReadSchema(*schema, shape);
  const bool own_columns = shape.splitting.has_own_columns();
  if (own_columns && !section.Has("schema")) shape.schema = shape.splitting.format->columns;
  if (auto fields = section.Table("fields")) ReadFields(*fields, shape);
  if (shape.typed() && shape.splitting.format->has_bare_values && shape.schema.size() == 1 &&
      !section.Has("fields"))
    shape.fields.push_back({shape.schema.front().name});
  ReadValueRules(section, shape);

  section.Read("rescue_column", shape.rescue_column);
  if (!shape.rescue_column.empty())
    CheckColumnName(section, *section.Find("rescue_column"), shape.rescue_column);
  section.ReadSeconds("schema_refresh_seconds", {1, 86'400}, shape.schema_refresh);
  if (section.Has("schema_refresh_seconds") &&
      (!shape.typed() || own_columns || section.Has("schema"))) {
    section.Mistake("schema_refresh_seconds", "applies only to a format with no schema");
  }

  shape.envelope = ReadColumns(section, kind, shape.splitting);
  if (auto constants = section.Table("constants")) ReadConstants(*constants, shape);
  if (source != nullptr) InheritIdentity(section, kind, *source, shape);
  if (shape.typed() && shape.splitting.format->is_kinds_own) CheckFixedFields(section, shape);
  CheckNames(section, shape);
  return shape;
}

void AddWantedNames(const RowShape& shape, FieldNames& names) {
  const auto add = [&names](const JsonPath& path) {
    if (!path.steps.empty() && !path.steps.front().name.empty())
      names.wanted.insert(Lower(path.steps.front().name));
  };
  for (const Column& column : shape.schema) names.wanted.insert(Lower(column.name));
  for (const Field& field : shape.fields) {
    add(field.path);
    std::ranges::for_each(field.more_paths, add);
  }
}

// A raw body is read in the default format for the conditions.
Routing RoutingOf(const SourceKind& kind, const RowShape& source) {
  Routing routing{.splitting = source.splitting};
  if (!source.typed()) routing.splitting.format = kind.formats.front();
  AddWantedNames(source, routing.field_names);
  if (source.splitting.records) routing.records_of_tables.push_back(*source.splitting.records);
  if (!source.splitting.fills_by_position()) return routing;
  for (const Column& column : source.schema) {
    const auto fills_it = [&](const EnvelopeColumn& other) {
      return EqualIgnoringCase(other.column.name, column.name);
    };
    if (std::ranges::none_of(source.envelope, fills_it))
      routing.field_names.in_order.push_back(column.name);
  }
  return routing;
}

}  // namespace forebay::config
