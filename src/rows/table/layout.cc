#include "rows/table/layout.h"

#include <algorithm>

#include "base/text.h"
#include "rows/convert/converter.h"
#include "rows/convert/table_types.h"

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

// A stream of Arrow or protobuf rows names its columns when it opens, so all must suit the table.
Status CheckFields(const std::vector<config::Column>& fields,
                   const std::vector<config::Column>& table, const std::string& prefix) {
  for (const config::Column& field : fields) {
    const std::string path = prefix + field.name;
    const config::Column* there = config::FindColumn(table, field.name);
    if (there == nullptr) return MustAlterTable("the table lacks the column {}", path);
    if (there->unsupported)
      return MustAlterTable("column {} has a type that Zerobus does not take", path);
    if (!Converts(field.type, there->type)) {
      return MustAlterTable("column {} is {} in the table, which the rows do not suit", path,
                            SqlType(config::Column{.type = there->type}));
    }
    const config::ColumnType* sent = &field.type;
    const config::ColumnType* wanted = &there->type;
    while (!sent->children.empty() && sent->kind != Slot::Kind::kStruct) {
      sent = &sent->children.back().type;
      wanted = &wanted->children.back().type;
    }
    RETURN_IF_ERROR(CheckFields(sent->children, wanted->children, path + "."));
  }
  for (const config::Column& there : table) {
    if (!there.nullable && config::FindColumn(fields, there.name) == nullptr) {
      return MustAlterTable("the table's column {} is NOT NULL, and the rows lack it",
                            prefix + Printable(there.name));
    }
  }
  return Ok();
}

// Arrow has no way to write a NULL where the table forbids one, so the row must not have one.
void TakeNotNull(std::vector<config::Column>& fields, const std::vector<config::Column>& table) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    config::Column& field = fields[i];
    const config::Column& there =
        field.name.empty() ? table[i] : *config::FindColumn(table, field.name);
    field.nullable &= there.nullable;
    TakeNotNull(field.type.children, there.type.children);
  }
}

void NoteDeclaredTypes(Slot& slot, const config::ColumnType& declared) {
  if (slot.kind != declared.kind || slot.precision != declared.precision ||
      slot.scale != declared.scale) {
    slot.declared = declared.kind;
    slot.sql_type += " in the table";
  }
  for (std::size_t i = 0; i < slot.children.size(); ++i)
    NoteDeclaredTypes(slot.children[i], declared.children[i].type);
}

// Those of the table that a source with no schema fills.
std::vector<config::Column> FillableColumns(const config::RowShape& shape,
                                            std::vector<config::Column> table) {
  const std::vector<config::Column> placed = PlacedColumns(shape);
  const bool by_position = shape.splitting.fills_by_position();
  std::erase_if(table, [&](const config::Column& column) {
    return ((column.unsupported && column.nullable) || (column.rescue && !by_position)) &&
           config::FindColumn(placed, column.name) == nullptr;
  });
  return table;
}

Status CheckCanBeWritten(const config::Column& column, config::RecordType record_type) {
  if (column.unsupported) {
    return Fail(Code::kFailedPrecondition,
                "column {} has a name or type that Zerobus does not take, and cannot be left out",
                Printable(column.name));
  }
  Status fits = record_type == config::RecordType::kProtobuf ? CheckFitsProtobuf(column) : Ok();
  if (fits.ok()) return fits;
  return Fail(Code::kFailedPrecondition, "column {}: {}", column.name, Message(fits));
}

// A constant that does not suit its column would make every event a bad one.
Status CheckConstants(const config::RowShape& shape, const Slot& row) {
  const std::unique_ptr<RecordWriter> writer = MakeJsonWriter();
  Converter converter(shape.values, *writer, /*rescue=*/false, /*fixed_fields=*/false);
  Buffer unused;
  writer->BeginRecord(unused);
  for (const config::EnvelopeColumn& column : shape.envelope) {
    if (column.fact != config::Fact::kConstant) continue;
    const Status suits = converter.Column(*row.Find(column.column.name), Value::Field(column.key));
    if (!suits.ok()) return Fail(Code::kFailedPrecondition, "constants: {}", Message(suits));
  }
  return Ok();
}

}  // namespace

Result<Layout> LayOut(const config::RowShape& shape, const std::vector<config::Column>& table) {
  std::vector<config::Column> columns =
      shape.takes_columns_from_table() ? FillableColumns(shape, table) : DeclaredColumns(shape);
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
  for (const config::Column& column : columns)
    RETURN_IF_ERROR(CheckCanBeWritten(column, shape.record_type));

  const config::ColumnType declared{.kind = Slot::Kind::kStruct, .children = columns};
  const bool json = shape.record_type == config::RecordType::kJson;
  const bool arrow = shape.record_type == config::RecordType::kArrow;
  if (arrow || (!json && !table.empty())) RETURN_IF_ERROR(CheckFields(columns, table, ""));
  TakeTableTypes(columns, table, json && std::ranges::any_of(table, &config::Column::rescue));
  if (arrow) TakeNotNull(columns, table);
  Layout layout{Slot(columns), columns.size() - placed.size()};
  NoteDeclaredTypes(layout.row, declared);
  for (const config::Column& there : table) {
    if (arrow && layout.row.Find(there.name) != nullptr) layout.table.push_back(there);
  }
  RETURN_IF_ERROR(CheckConstants(shape, layout.row));
  return layout;
}

}  // namespace forebay::rows
