#include "config/row_shape.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::config {
namespace {

using Kind = ColumnType::Kind;

}  // namespace

EnvelopeColumn PlainColumn(const char* name, Fact fact, Kind kind) {
  return {.column = {name, {kind}}, .fact = fact, .names_event = fact == Fact::kSequence};
}

EnvelopeColumn ScopeColumn(const char* name, int index) {
  return {.column = {name}, .fact = Fact::kScope, .key = std::to_string(index)};
}

EnvelopeColumn ColumnOfKind(const std::string& key, Kind kind, const char* name) {
  return {
      .column = {name != nullptr ? name : ReplaceAll(ReplaceAll(key, "-", "_"), ".", "_"), {kind}},
      .fact = Fact::kOfKind,
      .key = key};
}

EnvelopeColumn ColumnInGroup(const std::string& group, const std::string& key) {
  EnvelopeColumn column = ColumnOfKind(key);
  column.group = group;
  return column;
}

EnvelopeColumn Identity(EnvelopeColumn column) {
  column.identity = true;
  return column;
}

bool RowShape::Has(Fact fact) const {
  return std::ranges::count(envelope, fact, &EnvelopeColumn::fact) > 0;
}

bool RowShape::HasIdentity(const std::vector<EnvelopeColumn>& raw_columns) const {
  return std::ranges::all_of(raw_columns, [this](const EnvelopeColumn& raw) {
    return !raw.identity || std::ranges::any_of(envelope, [&raw](const EnvelopeColumn& column) {
      return column.SameFact(raw);
    });
  });
}

RowShape WithoutInheritedColumnsThatAreMissing(RowShape shape, const std::vector<Column>& table) {
  const auto is_missing = [&table](const EnvelopeColumn& column) {
    return column.inherited && !table.empty() && FindColumn(table, column.column.name) == nullptr;
  };
  // A part of the identity would make different rows look like copies.
  const bool lacks_identity = std::ranges::any_of(
      shape.envelope, [&](const auto& column) { return column.identity && is_missing(column); });
  std::erase_if(shape.envelope, [&](const EnvelopeColumn& column) {
    return is_missing(column) || (lacks_identity && column.inherited && column.identity);
  });
  return shape;
}

std::vector<Column> DeclaredColumns(const RowShape& shape) {
  std::vector<Column> columns = shape.schema;
  for (const EnvelopeColumn& column : shape.envelope) {
    const auto same = [&](const Column& other) {
      return EqualIgnoringCase(other.name, column.column.name);
    };
    if (column.fact != Fact::kConstant || std::ranges::none_of(shape.schema, same))
      columns.push_back(column.column);
  }
  if (!shape.rescue_column.empty()) columns.push_back({shape.rescue_column});
  return columns;
}

Status CheckFitsProtobuf(const Column& column) {
  const auto repeats = [](const Column& c) {
    return c.type.kind == Kind::kArray || c.type.kind == Kind::kMap;
  };
  for (const Column& child : column.type.children) {
    if (repeats(column) && repeats(child)) {
      return Fail(Code::kInvalidArgument,
                  R"(an array or map directly inside another needs record_type = "json")");
    }
    RETURN_IF_ERROR(CheckFitsProtobuf(child));
  }
  return Ok();
}

}  // namespace forebay::config
