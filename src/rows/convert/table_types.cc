#include "rows/convert/table_types.h"

namespace forebay::rows {
namespace {

using config::Column;
using config::ColumnType;
using Kind = ColumnType::Kind;

// Their own spelling is text already, which a STRING column takes as it is.
bool IsSentAsText(Kind kind) { return kind == Kind::kDecimal || kind == Kind::kVariant; }

bool IsNarrower(const ColumnType& in_table, const ColumnType& declared) {
  if (declared.kind == Kind::kString)
    return in_table.kind != Kind::kVariant && in_table.kind != Kind::kBinary;
  if (declared.kind != Kind::kDecimal) return in_table.kind < declared.kind;
  return in_table.kind == Kind::kDecimal &&
         (in_table.scale < declared.scale ||
          in_table.precision - in_table.scale < declared.precision - declared.scale);
}

void TakeType(ColumnType& type, const ColumnType& in_table, bool keep_wider) {
  if (!Converts(type.kind, in_table.kind)) return;
  if (type.kind == Kind::kStruct) {
    for (Column& field : type.children) {
      if (const Column* there = FindColumn(in_table.children, field.name))
        TakeType(field.type, there->type, keep_wider);
    }
  } else if (!type.children.empty()) {
    for (std::size_t i = 0; i < type.children.size(); ++i)
      TakeType(type.children[i].type, in_table.children[i].type, keep_wider);
  } else if (!(IsSentAsText(type.kind) && in_table.kind == Kind::kString) &&
             !(keep_wider && IsNarrower(in_table, type))) {
    type = in_table;
  }
}

}  // namespace

bool Converts(Kind declared, Kind in_table) {
  if (declared == in_table || (IsNumber(declared) && IsNumber(in_table))) return true;
  if (declared == Kind::kString) return in_table < Kind::kArray;
  if (in_table == Kind::kString) return IsSentAsText(declared) || declared == Kind::kBinary;
  return declared == Kind::kDate &&
         (in_table == Kind::kTimestamp || in_table == Kind::kTimestampNtz);
}

bool Converts(const ColumnType& declared, const ColumnType& in_table) {
  if (!Converts(declared.kind, in_table.kind)) return false;
  for (std::size_t i = 0; i < declared.children.size(); ++i) {
    const Column& child = declared.children[i];
    const Column* there = declared.kind == Kind::kStruct ? FindColumn(in_table.children, child.name)
                                                         : &in_table.children[i];
    if (there != nullptr && !Converts(child.type, there->type)) return false;
  }
  return true;
}

void TakeTableTypes(std::vector<Column>& columns, const std::vector<Column>& table, bool rescued) {
  for (Column& column : columns) {
    const Column* there = FindColumn(table, column.name);
    if (there != nullptr && !there->unsupported)
      TakeType(column.type, there->type, rescued && there->nullable);
  }
}

}  // namespace forebay::rows
