// Writes one row in one of Zerobus' record types. A column that is never written is NULL.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/buffer.h"
#include "config/column_type.h"
#include "rows/value.h"
#include "rows/write/record_batch.h"

namespace forebay::rows {

// A column, or a part of one, with what writing it needs.
struct Slot {
  using Kind = config::ColumnType::Kind;

  // `number` is its protobuf field number, and `path` what errors call it.
  Slot(const config::Column& column, int number, std::string path);
  // A whole row, as a struct.
  explicit Slot(const std::vector<config::Column>& columns);

  // A struct's field, in any letter case; null if it has none of that name.
  const Slot* Find(std::string_view field) const;

  std::string name;
  std::string path;
  std::string sql_type;
  Kind kind;
  std::optional<Kind> declared;  // in the config, if the slot has another type from the table
  int precision;
  int scale;
  bool nullable;
  int number;
  std::size_t index = 0;  // among all the slots of its row
  std::string json_key;   // `"name":`, or empty inside an array or map
  std::vector<Slot> children;
  std::unordered_map<std::string, std::size_t> child_by_lower_name;
};

class RecordWriter {
 public:
  virtual ~RecordWriter() = default;

  // What a stream of these rows is opened with.
  virtual std::string Descriptor(const Slot& /*row*/) const { return ""; }
  // `write` must write its record through this writer.
  virtual std::unique_ptr<relay::BatchWriter> NewBatch(WriteRecord write,
                                                       std::int64_t expected_bytes) {
    return MakeRecordBatch(std::move(write), expected_bytes);
  }

  // Appends to `out` until EndRecord, unless the record type keeps its rows by column.
  // A record may be abandoned at any point.
  virtual void BeginRecord(Buffer& out) = 0;
  virtual void EndRecord() = 0;
  // It grows by what is written. It may take a while to count.
  virtual std::size_t bytes() const = 0;
  // Undo takes back what was written for `slot` since Mark, however far that had come.
  virtual std::size_t Mark() const = 0;
  virtual void Undo(const Slot& slot, std::size_t mark) = 0;

  // Strings, decimals and variants; the text is UTF-8.
  virtual void Text(const Slot& slot, std::string_view text) = 0;
  virtual void Bytes(const Slot& slot, std::string_view bytes) = 0;
  // Integers, booleans as 0 and 1, dates in days and timestamps in microseconds.
  virtual void Integer(const Slot& slot, std::int64_t number) = 0;
  virtual void Real(const Slot& slot, double number) = 0;
  // In place of Real, for a JSON number that the column holds exactly. False if it has no use for
  // that.
  virtual bool RealAsWritten(const Slot& /*slot*/, std::string_view /*digits*/) { return false; }
  // False if it takes a variant as JSON, through Text.
  virtual Result<bool> Variant(const Slot& /*slot*/, const Value& /*value*/) { return false; }
  // For an array's element or a map's value. False if the record type has no way to say it.
  virtual bool Null(const Slot& slot) = 0;

  // Around the contents of a struct, array or map.
  virtual void Begin(const Slot& slot) = 0;
  virtual void End(const Slot& slot) = 0;
  // Around each value of a map. A key that is not a string is given as its number too.
  virtual void BeginEntry(const Slot& map, std::string_view key, std::int64_t key_number) = 0;
  virtual void EndEntry() = 0;
};

std::unique_ptr<RecordWriter> MakeJsonWriter();
std::unique_ptr<RecordWriter> MakeProtobufWriter();
// `row` must have been laid out for `table`, which has only the columns that are sent.
std::unique_ptr<RecordWriter> MakeArrowWriter(const Slot& row,
                                              const std::vector<config::Column>& table);
// The serialised DescriptorProto of what the protobuf writer makes of `row`.
std::string DescribeProtobuf(const Slot& row);

}  // namespace forebay::rows
