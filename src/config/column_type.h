// The types of a Delta table's columns.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace forebay::config {

struct Column;

struct ColumnType {
  enum class Kind : std::uint8_t {
    kString,
    kBoolean,
    kTinyInt,
    kSmallInt,
    kInt,
    kBigInt,
    kFloat,
    kDouble,
    kDecimal,
    kDate,
    kTimestamp,
    kTimestampNtz,
    kBinary,
    kVariant,
    kArray,
    kMap,
    kStruct,
  };
  Kind kind = Kind::kString;
  int precision = 0;  // of a decimal
  int scale = 0;
  // A struct's fields; or, without names, an array's element or a map's key and value.
  std::vector<Column> children;
};

struct Column {
  std::string name;
  ColumnType type;
  bool nullable = true;
  // Only of a table's columns, as Unity Catalog gives them.
  bool unsupported = false;  // Zerobus cannot write to it, and `type` means nothing
  bool rescue = false;       // Zerobus puts fields that do not suit the table into it
};

inline bool IsNumber(ColumnType::Kind kind) {
  return kind >= ColumnType::Kind::kTinyInt && kind <= ColumnType::Kind::kDecimal;
}

// Reads Databricks SQL, as in "decimal(10,2)" or "array<struct<id: bigint not null>>".
Result<Column> ParseColumnType(std::string_view text);
// What ParseColumnType would read as `column`.
std::string FormatColumnType(const Column& column);
// The type, and NOT NULL if need be, as CREATE TABLE takes them. NOT NULL is left out inside a
// type: Delta refuses it within an array or a map, and within a struct it would forbid a NULL
// struct too.
std::string SqlType(const Column& column);

// In any letter case. Null if there is none.
const Column* FindColumn(const std::vector<Column>& columns, std::string_view name);

}  // namespace forebay::config
