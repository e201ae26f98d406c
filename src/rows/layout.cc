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
  Layout layout{Slot(columns), columns.size() - placed.size()};
  RETURN_IF_ERROR(CheckConstants(shape, layout.row));
  return layout;
}

}  // namespace forebay::rows
