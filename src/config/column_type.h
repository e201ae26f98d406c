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
};

// Reads Databricks SQL, as in "decimal(10,2)" or "array<struct<id: bigint not null>>".
Result<Column> ParseColumnType(std::string_view text);
// The type, and NOT NULL if need be, as CREATE TABLE takes them.
std::string SqlType(const Column& column);

}  // namespace forebay::config
