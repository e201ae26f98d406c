#include "rows/layout.h"

#include <algorithm>

#include "base/text.h"
#include "rows/converter.h"

namespace forebay::rows {

namespace {

// Those that get their values from elsewhere than the record's field of the same name.
std::vector<config::Column> PlacedColumns(const config::RowShape& shape) {
  std::vector<config::Column> placed;
  placed.reserve(shape.fields.size() + shape.envelope.size() + 1);
  for (const config::Field& field : shape.fields) placed.push_back({field.column});
  for (const config::EnvelopeColumn& column : shape.envelope) placed.push_back(column.column);
  if (!shape.rescue_column.empty()) placed.push_back({shape.rescue_column});
  return placed;
}

template <typename... Args>
Status Misfit(fmt::format_string<Args...> format, Args&&... args) {
  return Fail(Code::kFailedPrecondition, "{}; `forebay check` prints the fix",
              fmt::format(format, std::forward<Args>(args)...));
}

Status FitFields(std::vector<config::Column>& fields, const std::vector<config::Column>& table,
                 const std::string& prefix);

// Arrow's values have the table's own types, so a row's are converted to those.
Status Fit(config::Column& column, const config::Column& there, const std::string& path) {
  config::ColumnType& type = column.type;
  if (!config::WrittenAlike(type.kind, there.type.kind))
    return Misfit("column {} is {} in the table, which the rows do not suit", path,
                  SqlType(config::Column{.type = there.type}));
  column.nullable &= there.nullable;
  if (type.kind == config::ColumnType::Kind::kStruct)
    return FitFields(type.children, there.type.children, path + ".");
  if (type.children.empty()) type = there.type;
  for (std::size_t i = 0; i < type.children.size(); ++i)
    RETURN_IF_ERROR(Fit(type.children[i], there.type.children[i], path));
  return Ok();
}

Status FitFields(std::vector<config::Column>& fields, const std::vector<config::Column>& table,
                 const std::string& prefix) {
  for (config::Column& field : fields) {
    const config::Column* there = config::FindColumn(table, field.name);
    if (there == nullptr) return Misfit("the table lacks the column {}", prefix + field.name);
    RETURN_IF_ERROR(Fit(field, *there, prefix + field.name));
  }
  for (const config::Column& there : table) {
    if (there.unsupported) {
      return Fail(
          Code::kFailedPrecondition,
          R"(Arrow has to name every column, and {} has a name or type that Zerobus does not take; set record_type = "json")",
          Printable(there.name));
    }
    if (!there.nullable && config::FindColumn(fields, there.name) == nullptr)
      return Misfit("the table's column {} is NOT NULL, and the rows lack it", prefix + there.name);
  }
  return Ok();
}

// A constant that does not suit its column would make every event a bad one.
Status CheckConstants(const config::RowShape& shape, const Slot& row) {
  const std::unique_ptr<RecordWriter> writer = MakeJsonWriter();
  Converter converter(shape.values, *writer, /*rescue=*/false);
  Buffer unused;
  writer->BeginRecord(unused);
  for (const config::EnvelopeColumn& column : shape.envelope) {
    if (column.fact != config::Fact::kConstant) continue;
    const Status suits =
        converter.Column(*row.Find(column.column.name), {Value::Kind::kField, column.key});
    if (!suits.ok()) return Fail(Code::kFailedPrecondition, "constants: {}", Message(suits));
  }
  return Ok();
}

}  // namespace

Result<Layout> LayOut(const config::RowShape& shape, const std::vector<config::Column>& table) {
  std::vector<config::Column> columns =
      shape.takes_columns_from_table() ? table : DeclaredColumns(shape);
  const std::vector<config::Column> placed = PlacedColumns(shape);
  for (const config::Column& wanted : placed) {
    const auto found = std::ranges::find_if(
        columns, [&](const auto& column) { return EqualIgnoringCase(column.name, wanted.name); });
    if (found == columns.end()) {
      return Fail(Code::kFailedPrecondition, "the table lacks a column; ADD COLUMN {} {}",
                  wanted.name, SqlType(wanted));
    }
    std::rotate(found, found + 1, columns.end());
  }
  for (const config::Column& column : columns) {
    if (column.unsupported) {
      return Fail(Code::kFailedPrecondition,
                  "column {} has a name or type that Zerobus does not take; give the source a "
                  "schema that leaves it out",
                  Printable(column.name));
    }
    if (shape.record_type != config::RecordType::kProtobuf) continue;
    if (const Status fits = CheckFitsProtobuf(column); !fits.ok()) {
      return Fail(Code::kFailedPrecondition, "column {}: {}", column.name, Message(fits));
    }
  }
  const bool arrow = shape.record_type == config::RecordType::kArrow;
  if (arrow) RETURN_IF_ERROR(FitFields(columns, table, ""));
  Layout layout{Slot(columns), columns.size() - placed.size(),
                arrow ? table : std::vector<config::Column>()};
  RETURN_IF_ERROR(CheckConstants(shape, layout.row));
  return layout;
}

}  // namespace forebay::rows
