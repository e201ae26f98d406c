// Writes one row in one of Zerobus' record types. A column that is never written is NULL.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "config/column_type.h"

namespace forebay::rows {

// A column, or a part of one, with what writing it needs.
struct Slot {
  // `number` is its protobuf field number; its children are numbered from 1.
  Slot(const config::Column& column, int number);

  std::string name;
  config::ColumnType::Kind kind;
  int precision;
  int scale;
  bool nullable;
  int number;
  std::string json_key;  // `"name":`, or empty inside an array or map
  std::vector<Slot> children;
};

class RecordWriter {
 public:
  virtual ~RecordWriter() = default;

  // Appends to `out` until EndRecord. A record may be abandoned at any point.
  virtual void BeginRecord(Buffer& out) = 0;
  virtual void EndRecord() = 0;

  // Strings, decimals and variants; the text is UTF-8.
  virtual void Text(const Slot& slot, std::string_view text) = 0;
  // Integers, dates in days and timestamps in microseconds.
  virtual void Integer(const Slot& slot, std::int64_t number) = 0;
};

std::unique_ptr<RecordWriter> MakeJsonWriter();

}  // namespace forebay::rows
