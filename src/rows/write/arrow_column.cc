#include "rows/write/arrow_column.h"

namespace forebay::rows {
namespace {

using Kind = ArrowColumn::Kind;

std::size_t WidthOf(Kind kind) {
  switch (kind) {
    case Kind::kBoolean:
    case Kind::kTinyInt:
      return 1;
    case Kind::kSmallInt:
      return 2;
    case Kind::kInt:
    case Kind::kFloat:
    case Kind::kDate:
      return 4;
    case Kind::kBigInt:
    case Kind::kDouble:
    case Kind::kTimestamp:
    case Kind::kTimestampNtz:
      return 8;
    default:
      return 0;
  }
}

// As Databricks' SDK gives them: with these names, and with items and values that may be NULL.
std::vector<config::Column> ChildrenOf(const config::ColumnType& type) {
  std::vector<config::Column> children = type.children;
  if (type.kind == Kind::kVariant)
    return {{"metadata", {Kind::kBinary}, false}, {"value", {Kind::kBinary}, false}};
  if (type.kind == Kind::kArray) children[0] = {"item", children[0].type};
  if (type.kind != Kind::kMap) return children;
  children[0] = {"keys", children[0].type, false};
  children[1] = {"values", children[1].type};
  return {{"entries", {.kind = Kind::kStruct, .children = children}, false}};
}

}  // namespace

ArrowColumn::ArrowColumn(const config::Column& column)
    : name(column.name), kind(column.type.kind), nullable(column.nullable), width(WidthOf(kind)) {
  for (const config::Column& child : ChildrenOf(column.type)) children.emplace_back(child);
}

void ArrowColumn::AddBytes(std::string_view bytes) {
  data.Append(bytes);
  offsets.push_back(static_cast<std::int64_t>(data.size()));
  valid.Append('\1');
}

void ArrowColumn::AddFixed(const void* number) {
  data.Append({static_cast<const char*>(number), width});
  valid.Append('\1');
}

void ArrowColumn::EndContainer() {
  valid.Append('\1');
  if (has_offsets()) return offsets.push_back(children[0].length());
  for (ArrowColumn& child : children) {
    if (child.length() < length()) child.AddAbsent();
  }
}

void ArrowColumn::AddAbsent() {
  constexpr std::int64_t kZero = 0;
  if (width > 0) {
    AddFixed(&kZero);
  } else if (children.empty()) {
    AddBytes("");
  } else {
    EndContainer();
  }
  valid.data()[valid.size() - 1] = nullable ? '\0' : '\1';
}

void ArrowColumn::Truncate(std::int64_t count) {
  valid.Resize(count);
  if (has_offsets()) offsets.resize(count + 1);
  if (children.empty()) data.Resize(width > 0 ? count * width : offsets.back());
  if (count == 0) data.Clear();
  for (ArrowColumn& child : children) child.Truncate(has_offsets() ? offsets.back() : count);
}

std::size_t ArrowColumn::bytes() const {
  std::size_t sum = data.size() + (offsets.size() - 1) * sizeof offsets[0] + (valid.size() + 7) / 8;
  for (const ArrowColumn& child : children) sum += child.bytes();
  return sum;
}

}  // namespace forebay::rows
