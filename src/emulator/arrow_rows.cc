#include "emulator/arrow_rows.h"

#include <zstd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "emulator/encoding.h"
#include "emulator/flat_table.h"
#include "emulator/variant_json.h"

namespace forebay::emulator {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr std::size_t kMaxBufferBytes = 256 << 20;

// The fields that Arrow has inside a column of this type.
std::vector<Field> Inside(const Field& column) {
  if (column.type == "variant")
    return {{.name = "metadata", .type = "binary", .nullable = false},
            {.name = "value", .type = "binary", .nullable = false}};
  std::vector<Field> children = column.children;
  if (column.type != "map") return children;
  children[0].nullable = false;
  return {{.type = "struct", .nullable = false, .children = children}};
}

// The column type that takes a field of the schema.
std::string TypeOf(const FlatTable& field) {
  const FlatTable type = field.Table(3);
  switch (field.Get<std::uint8_t>(2)) {
    case 2: {
      const std::map<int, std::string> names = {
          {8, "tinyint"}, {16, "smallint"}, {32, "int"}, {64, "bigint"}};
      return type.Get<std::uint8_t>(1) == 1 ? names.at(type.Get<std::int32_t>(0)) : "";
    }
    case 3:
      return std::array{"", "float", "double"}.at(type.Get<std::int16_t>(0));
    case 6:
      return "boolean";
    case 8:
      return type.Get<std::int16_t>(0, 1) == 0 ? "date" : "";
    case 10:
      if (type.Get<std::int16_t>(0) != 2) return "";
      if (!type.Has(1)) return "timestamp_ntz";
      return type.Items(1) == "UTC" ? "timestamp" : "";
    case 12:
      return "array";
    case 13:
      return "struct";
    case 17:
      return "map";
    case 19:
      return "binary";
    case 20:
      return "string";
    default:
      return "";
  }
}

bool Repeats(const Field& field) { return field.type == "array" || field.type == "map"; }

// Databricks' SDK refuses an array or map directly inside another, so the service may too.
bool Suits(const FlatTable& field, const Field& column) {
  std::string type = column.type == "decimal" ? "string" : column.type;
  if (type == "variant") type = "struct";
  const std::vector<Field> inside = Inside(column);
  return (column.name.empty() || field.Items(0) == column.name) && TypeOf(field) == type &&
         (field.Get<std::uint8_t>(1) == 1) == column.nullable && !field.Has(4) &&
         !(Repeats(column) && Repeats(column.children.back())) &&
         std::ranges::equal(field.Tables(5), inside, &Suits);
}

Status Mismatch(const char* cause, std::string_view name) {
  return Fail(Code::kInvalidArgument, "{}: field '{}'", cause, name);
}

struct Array {
  Field field;
  std::size_t length = 0;
  bool has_nulls = false;
  std::string validity;
  std::string offsets;
  std::string data;
  std::vector<Array> children;
};

// Hands out a batch's nodes and buffers, in their order.
class BatchReader {
 public:
  BatchReader(const FlatTable& batch, std::string_view body)
      : nodes_(batch.Items(1, 16)),
        buffers_(batch.Items(2, 16)),
        body_(body),
        compressed_(batch.Has(3)) {
    if (compressed_ && batch.Table(3).Get<std::int8_t>(0) != 1)
      throw std::out_of_range("only zstd is modelled");
  }

  bool done() const { return nodes_.empty() && buffers_.empty(); }

  Array Read(const Field& field) {
    const auto [length, nulls] = TakePair(nodes_);
    Array array{field, length, nulls > 0, NextBuffer()};
    const std::string& type = field.type;
    if (type == "string" || type == "decimal" || type == "binary" || type == "array" ||
        type == "map")
      array.offsets = NextBuffer();
    for (const Field& child : Inside(field)) array.children.push_back(Read(child));
    if (array.children.empty()) array.data = NextBuffer();
    return array;
  }

 private:
  static std::pair<std::size_t, std::size_t> TakePair(std::string_view& pairs) {
    const std::pair pair(NumberAt<std::size_t>(pairs, 0), NumberAt<std::size_t>(pairs, 8));
    pairs.remove_prefix(16);
    return pair;
  }

  std::string NextBuffer() {
    const auto [offset, length] = TakePair(buffers_);
    if (offset % 8 != 0) throw std::out_of_range("a buffer is not aligned");
    const std::string_view stored = Exactly(body_, offset, length);
    if (!compressed_ || stored.empty()) return std::string(stored);
    if (NumberAt<std::int64_t>(stored, 0) == -1) return std::string(stored.substr(8));
    std::string plain(std::min(NumberAt<std::size_t>(stored, 0), kMaxBufferBytes), '\0');
    if (ZSTD_decompress(plain.data(), plain.size(), stored.data() + 8, stored.size() - 8) !=
        plain.size())
      throw std::out_of_range("a buffer does not decompress");
    return plain;
  }

  std::string_view nodes_;
  std::string_view buffers_;
  const std::string_view body_;
  const bool compressed_;
};

bool Bit(const std::string& bits, std::size_t index) {
  return (bits.at(index / 8) >> (index % 8) & 1) == 1;
}

template <typename Number>
Number Item(const std::string& items, std::size_t index) {
  return NumberAt<Number>(items, index * sizeof(Number));
}

std::string_view BytesAt(const Array& array, std::size_t index) {
  const auto start = Item<std::size_t>(array.offsets, index);
  return Exactly(array.data, start, Item<std::size_t>(array.offsets, index + 1) - start);
}

OrderedJson ValueAt(const Array& array, std::size_t index);

OrderedJson ObjectAt(const std::vector<Array>& fields, std::size_t index) {
  OrderedJson object = OrderedJson::object();
  for (const Array& field : fields) {
    if (OrderedJson value = ValueAt(field, index); !value.is_null())
      object[field.field.name] = std::move(value);
  }
  return object;
}

OrderedJson ListAt(const Array& array, std::size_t index) {
  const bool map = array.field.type == "map";
  OrderedJson list = map ? OrderedJson::object() : OrderedJson::array();
  const Array& items = array.children[0];
  for (std::size_t i = Item<std::uint32_t>(array.offsets, index);
       i < Item<std::uint32_t>(array.offsets, index + 1); ++i) {
    if (!map) {
      list.push_back(ValueAt(items, i));
      continue;
    }
    const OrderedJson key = ValueAt(items.children[0], i);
    list[key.is_string() ? key.get<std::string>() : key.dump()] = ValueAt(items.children[1], i);
  }
  return list;
}

OrderedJson ValueAt(const Array& array, std::size_t index) {
  if (index >= array.length) throw std::out_of_range("an array is too short");
  if (array.has_nulls && !Bit(array.validity, index)) return nullptr;
  const std::string& type = array.field.type;
  if (type == "string" || type == "decimal") return BytesAt(array, index);
  if (type == "binary") return EncodeBase64(std::string(BytesAt(array, index)));
  if (type == "boolean") return Bit(array.data, index);
  if (type == "tinyint") return Item<std::int8_t>(array.data, index);
  if (type == "smallint") return Item<std::int16_t>(array.data, index);
  if (type == "int" || type == "date") return Item<std::int32_t>(array.data, index);
  // Through its shortest text, so that a float reads as it would have been written in JSON.
  if (type == "float") return std::stod(fmt::format("{}", Item<float>(array.data, index)));
  if (type == "double") return Item<double>(array.data, index);
  if (type == "variant")
    return VariantJson(BytesAt(array.children[0], index), BytesAt(array.children[1], index));
  if (type == "struct") return ObjectAt(array.children, index);
  if (type == "array" || type == "map") return ListAt(array, index);
  return Item<std::int64_t>(array.data, index);
}

// `kind` is 1 for a schema, and 3 for a record batch.
FlatTable ContentOf(std::string_view header, int kind) {
  const FlatTable message(header);
  if (message.Get<std::uint8_t>(1) != kind) throw std::out_of_range("another kind of message");
  return message.Table(2);
}

}  // namespace

Result<std::vector<Field>> ColumnsOfArrowSchema(const std::vector<Field>& table,
                                                std::string_view header) try {
  const std::vector<FlatTable> fields = ContentOf(header, 1).Tables(1);
  if (fields.size() > table.size()) return Mismatch("FIELD_COUNT_MISMATCH", fields.back().Items(0));
  std::vector<Field> sent;
  auto next = table.begin();
  for (const FlatTable& field : fields) {
    const std::string_view name = field.Items(0);
    const auto column = std::ranges::find(table, name, &Field::name);
    if (column == table.end()) return Mismatch("FIELD_NOT_IN_TABLE", name);
    if (column < next) return Mismatch("FIELD_OUT_OF_ORDER", name);
    if (!Suits(field, *column)) return Mismatch("TYPE_INCOMPATIBLE", name);
    sent.push_back(*column);
    next = column + 1;
  }
  for (const Field& column : table) {
    if (!column.nullable && std::ranges::count(sent, column.name, &Field::name) == 0)
      return Mismatch("MISSING_REQUIRED_COLUMN", column.name);
  }
  return sent;
} catch (const std::exception& error) {
  return Fail(Code::kInvalidArgument, "malformed schema: {}", error.what());
}

Result<std::vector<std::string>> ArrowToJson(const std::vector<Field>& columns,
                                             std::string_view header, std::string_view body) try {
  const FlatTable batch = ContentOf(header, 3);
  BatchReader reader(batch, body);
  std::vector<Array> arrays;
  arrays.reserve(columns.size());
  for (const Field& column : columns) arrays.push_back(reader.Read(column));
  if (!reader.done()) return Invalid("the batch has more fields than its schema");
  std::vector<std::string> records;
  while (records.size() < batch.Get<std::size_t>(0))
    records.push_back(ObjectAt(arrays, records.size()).dump());
  return records;
} catch (const std::exception& error) {
  return Fail(Code::kInvalidArgument, "malformed batch: {}", error.what());
}

}  // namespace forebay::emulator
