// The keys `on_change` and `window`.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

// A list, or one name. Nothing if the key is absent.
std::optional<std::vector<std::string>> ReadColumnNames(Section& section, const std::string& key) {
  const Node* node = section.Find(key);
  if (node == nullptr) return std::nullopt;
  std::vector<std::string> names;
  for (const Node& item : node->kind == Node::Kind::kArray ? node->children : std::vector{*node}) {
    const std::optional<std::string> name = section.Text(item);
    if (name && CheckColumnName(section, *node, *name)) names.push_back(*name);
  }
  return names;
}

// Keeps those that the shape has.
std::vector<std::string> AmongColumns(std::vector<std::string> names, const RowShape& shape) {
  const std::vector<Column> columns = DeclaredColumns(shape);
  std::erase_if(names, [&](const std::string& name) { return !FindColumn(columns, name); });
  return names;
}

void ReadSeries(Section& section, const RowShape& shape, Reducing& reducing) {
  const UsualSeries& usual = shape.splitting.format->series;
  const auto key = ReadColumnNames(section, "key");
  reducing.key = key.value_or(usual.key);
  if (!key && (usual.key.empty() || AmongColumns(usual.key, shape) != usual.key)) {
    section.Mistake("key", R"(missing; list the columns that tell one series from another, as in )"
                           R"(key = ["device"], or write key = [] if all rows are one series)");
    reducing.key.clear();
  }
  if (!key && reducing.window) {
    std::ranges::copy(AmongColumns(usual.window_key, shape), std::back_inserter(reducing.key));
  }
  reducing.values = ReadColumnNames(section, "values").value_or(AmongColumns(usual.values, shape));
  if (reducing.values.empty())
    section.Mistake("values", R"(list the columns that hold the readings, as in ["level"])");
  section.Read("time", reducing.time);
  if (reducing.time.empty() && FindColumn(shape.schema, usual.time) != nullptr)
    reducing.time = usual.time;
  section.Read("max_series", {1, 1'000'000}, reducing.max_series);
}

// Spells each name as its column does.
void CheckSeriesColumns(Section& section, const RowShape& shape, Reducing& reducing) {
  const std::vector<Column> columns = DeclaredColumns(shape);
  std::vector<std::string> known(columns.size());
  std::ranges::transform(columns, known.begin(), &Column::name);
  std::set<std::string> named;
  const auto check = [&](const char* key, std::string& name) {
    if (!named.insert(Lower(name)).second && &name != &reducing.time)
      return section.Mistake(key, fmt::format("column {} is named twice", name));
    const Column* column = FindColumn(columns, name);
    if (column == nullptr && shape.takes_columns_from_table()) return;
    if (column == nullptr) {
      return section.Mistake(key, fmt::format("the rows have no column {}; the nearest is {}", name,
                                              Nearest(name, known)));
    }
    name = column->name;
    const ColumnType::Kind type = column->type.kind;
    if (&name == &reducing.time && type != ColumnType::Kind::kTimestamp)
      section.Mistake(key, fmt::format("column {} is not a timestamp", name));
    if (reducing.window && type >= ColumnType::Kind::kBinary)
      section.Mistake(key,
                      fmt::format("column {} is not a number, a time, text or a boolean", name));
  };
  for (std::string& name : reducing.key) check("key", name);
  for (std::string& name : reducing.values) check("values", name);
  if (!reducing.time.empty()) check("time", reducing.time);
}

Deadband ReadDeadband(Section& section, const Node& node) {
  std::string text = node.kind == Node::Kind::kReal ? node.text : section.Text(node).value_or("0");
  const bool is_percent = text.ends_with('%');
  if (is_percent) text.pop_back();
  const std::optional<double> amount = ParseNumber<double>(Trim(text));
  if (amount && std::isfinite(*amount) && *amount >= 0)
    return {is_percent ? *amount / 100 : *amount, is_percent};
  section.Mistake(node, R"(must be a number that is not negative, like 0.5, or a share like "1%")");
  return {};
}

// A tags_file changes apart from the config, and a tag that leaves it must not stop the relay.
void CheckTagOfDeadband(Section& section, const Node& member, OnChange& rules) {
  const TagNames* tags = section.FindTagNames();
  if (tags == nullptr || std::ranges::binary_search(tags->sorted, member.key)) return;
  rules.unknown_tags.push_back(member.key);
  // Only the first is named as a mistake, since finding the nearest reads every tag.
  if (!tags->has_file && rules.unknown_tags.size() == 1)
    section.Mistake(member,
                    "not one of the tags; the nearest is " + Nearest(member.key, tags->sorted));
}

void ReadDeadbands(Section& section, const RowShape& shape, Reducing& reducing) {
  const Node* node = section.Find("deadband");
  if (node == nullptr) return;
  OnChange& rules = *reducing.on_change;
  if (node->kind != Node::Kind::kTable) {
    rules.deadband = ReadDeadband(section, *node);
    return;
  }
  Section each = *section.Table("deadband");
  for (const Node& member : each.members()) {
    const auto is_it = [&](const std::string& name) { return EqualIgnoringCase(name, member.key); };
    const Column* column = FindColumn(shape.schema, member.key);
    if (member.key == "*") {
      rules.deadband = ReadDeadband(each, member);
    } else if (std::ranges::any_of(reducing.values, is_it)) {
      if (column != nullptr && !IsNumber(column->type.kind))
        each.Mistake(member, "the column is not a number, so any change of it is sent");
      rules.deadband_of_column[Lower(member.key)] = ReadDeadband(each, member);
    } else if (!shape.splitting.format->series.key.empty()) {
      rules.deadband_of_series[member.key] = ReadDeadband(each, member);
      CheckTagOfDeadband(each, member, rules);
    } else {
      each.Mistake(member,
                   "not one of `values`; the nearest is " + Nearest(member.key, reducing.values));
    }
  }
}

void ReadSpanWithin(Section& section, const std::string& key, Duration least, Duration& value) {
  value = std::max(value, least);  // so that a bad spelling is one mistake
  section.ReadSpan(key, value);
  if (value < least || value > 7 * 24h)
    section.Mistake(key, fmt::format(R"(must be from "{}s" to "7d")", least / 1s));
}

// The table of a window has other columns than its samples, so it cannot give their types.
void InheritSamples(Section& keys, const RowShape& source, RowShape& route) {
  if (route.schema.empty() && route.fields.empty() && route.splitting == source.splitting) {
    route.schema = source.schema;
    route.fields = source.fields;
  }
  for (const std::string& name :
       ReadColumnNames(keys, "key").value_or(std::vector<std::string>())) {
    const auto theirs = std::ranges::find_if(source.envelope, [&](const EnvelopeColumn& column) {
      return EqualIgnoringCase(column.column.name, name);
    });
    if (theirs != source.envelope.end() && FindColumn(DeclaredColumns(route), name) == nullptr)
      route.envelope.push_back(*theirs);
  }
}

// Those of its first sample's columns that a window's row has.
std::vector<EnvelopeColumn> EnvelopeOfWindows(const SourceKind& kind, const RowShape& samples,
                                              const Reducing& reducing) {
  std::vector<EnvelopeColumn> needed = {*FindFact(kind, "record_index")};
  // Only a hub's numbers mean the same on every gateway.
  if (!kind.replayable) needed.push_back(*FindFact(kind, "gateway_name"));
  std::ranges::copy_if(kind.raw_columns, std::back_inserter(needed), [](const auto& column) {
    return column.identity || column.fact == Fact::kSequence;
  });
  std::vector<EnvelopeColumn> envelope;
  for (EnvelopeColumn column : samples.envelope) {
    column.inherited = false;
    const bool is_needed =
        std::erase_if(needed, [&](const auto& other) { return other.SameFact(column); }) > 0;
    if (is_needed || column.fact == Fact::kConstant || column.fact == Fact::kGatewayName ||
        column.fact == Fact::kIngestedAt ||
        std::ranges::count(reducing.key, column.column.name) > 0)
      envelope.push_back(std::move(column));
  }
  envelope.insert(envelope.end(), needed.rbegin(), needed.rend());
  return envelope;
}

std::vector<Column> SchemaOfWindows(const SourceKind& kind, const RowShape& samples,
                                    const Reducing& reducing) {
  namespace named = window_column;
  using Type = ColumnType::Kind;
  std::vector<Column> schema;
  for (const std::string& name : reducing.key) {
    if (const Column* column = FindColumn(samples.schema, name))
      schema.push_back({column->name, column->type});
  }
  schema.insert(schema.end(), {{named::kStart, {Type::kTimestamp}},
                               {named::kSeconds, {Type::kInt}},
                               {named::kSamples, {Type::kBigInt}}});
  const std::vector<Column> columns = DeclaredColumns(samples);
  for (const std::string& name : reducing.values) {
    const Column* column = FindColumn(columns, name);
    if (column == nullptr) continue;
    const bool is_number = IsNumber(column->type.kind);
    if (is_number) {
      schema.insert(schema.end(), {{name + named::kMin, column->type},
                                   {name + named::kMax, column->type},
                                   {name + named::kMean, {Type::kDouble}}});
    }
    schema.push_back({name + named::kLast, column->type});
    if (is_number) schema.push_back({name + named::kCount, {Type::kBigInt}});
  }
  schema.insert(schema.end(), {{named::kLastAt, {Type::kTimestamp}},
                               {named::kLastSequence, {Type::kBigInt}},
                               {named::kLastRecord, {Type::kInt}}});
  if (!kind.replayable) schema.push_back({named::kNumbering, {Type::kInt}});
  return schema;
}

}  // namespace

void ReadReducing(Section& section, Source& to, const RowShape* source) {
  std::optional<Section> on_change = section.Table("on_change");
  std::optional<Section> window = section.Table("window");
  if (!on_change && !window) return;
  Section& keys = window ? *window : *on_change;
  RowShape& shape = to.rows;
  if (on_change && window)
    return keys.Mistake("", "cannot stand beside on_change; give each a route of its own");
  if (!shape.typed()) return keys.Mistake("", "needs typed rows; add a `schema`");
  if (window && source != nullptr) InheritSamples(keys, *source, shape);
  if (window && shape.schema.empty())
    return keys.Mistake("", "needs a `schema` that gives the columns of the samples");
  if (window && !shape.rescue_column.empty())
    section.Mistake("rescue_column", "the row of a window has no place for unknown fields");
  if (window && to.waits_for_acks)
    keys.Mistake("", R"(would stop the source until each window closes; set delete_after = "wal")");
  if (to.drain_order == DrainOrder::kFreshFirst)
    keys.Mistake("", R"(takes the events in order, so it needs drain_order = "oldest_first")");
  if (to.streams_by_partition() > 1)
    keys.Mistake("", "needs streams = 1, since a series may be in several partitions");

  Reducing& reducing = shape.reducing.emplace();
  if (window) {
    Window& rules = reducing.window.emplace();
    if (keys.Require("every")) ReadSpanWithin(keys, "every", 1s, rules.every);
    ReadSpanWithin(keys, "grace", 0s, rules.grace);
  } else {
    ReadSpanWithin(keys, "at_least_every", 1s, reducing.on_change.emplace().at_least_every);
  }
  ReadSeries(keys, shape, reducing);
  CheckSeriesColumns(keys, shape, reducing);
  if (on_change) ReadDeadbands(keys, shape, reducing);
  keys.RefuseOtherKeys();
}

void ShapeWindowRows(Section& section, const SourceKind& kind, RowShape& shape) {
  if (!shape.has_window()) return;
  Reducing& reducing = *shape.reducing;
  auto samples = std::make_shared<RowShape>(shape);
  samples->reducing.reset();
  shape.envelope = EnvelopeOfWindows(kind, *samples, reducing);
  shape.schema = SchemaOfWindows(kind, *samples, reducing);
  shape.fields.clear();
  shape.values = {};
  reducing.window->samples = std::move(samples);
  std::set<std::string> names;
  for (const Column& column : DeclaredColumns(shape)) {
    if (!names.insert(Lower(column.name)).second)
      section.Mistake("window",
                      fmt::format("its rows would have two columns named {}", column.name));
  }
}

}  // namespace forebay::config
