#include "rows/write/arrow_ipc.h"

#include <zstd.h>

#include "base/length_prefix.h"
#include "base/status.h"
#include "schemas/arrow_generated.h"

namespace forebay::rows {
namespace {

using Kind = ArrowColumn::Kind;
using Builder = flatbuffers::FlatBufferBuilder;

constexpr int kZstdLevel = 3;
constexpr std::size_t kAlignment = 8;
// In place of a buffer's uncompressed length.
constexpr std::int64_t kNotCompressed = -1;
constexpr int kDataHeaderField = 2;
constexpr int kDataBodyField = 1000;

std::pair<ipc::Type, flatbuffers::Offset<void>> TypeOf(const ArrowColumn& column,
                                                       Builder& builder) {
  switch (column.kind) {
    case Kind::kString:
    case Kind::kDecimal:
      return {ipc::Type::LargeUtf8, ipc::CreateLargeUtf8(builder).Union()};
    case Kind::kBinary:
      return {ipc::Type::LargeBinary, ipc::CreateLargeBinary(builder).Union()};
    case Kind::kBoolean:
      return {ipc::Type::Bool, ipc::CreateBool(builder).Union()};
    case Kind::kFloat:
    case Kind::kDouble:
      return {
          ipc::Type::FloatingPoint,
          ipc::CreateFloatingPoint(builder, column.kind == Kind::kFloat ? ipc::Precision::Single
                                                                        : ipc::Precision::Double)
              .Union()};
    case Kind::kDate:
      return {ipc::Type::Date, ipc::CreateDate(builder, ipc::DateUnit::Day).Union()};
    case Kind::kTimestamp:
    case Kind::kTimestampNtz:
      return {ipc::Type::Timestamp,
              ipc::CreateTimestampDirect(builder, ipc::TimeUnit::Microsecond,
                                         column.kind == Kind::kTimestamp ? "UTC" : nullptr)
                  .Union()};
    case Kind::kArray:
      return {ipc::Type::List, ipc::CreateList(builder).Union()};
    case Kind::kMap:
      return {ipc::Type::Map, ipc::CreateMap(builder).Union()};
    case Kind::kStruct:
    case Kind::kVariant:
      return {ipc::Type::Struct, ipc::CreateStruct(builder).Union()};
    default:
      return {
          ipc::Type::Int,
          ipc::CreateInt(builder, static_cast<int>(8 * column.width), /*is_signed=*/true).Union()};
  }
}

using Fields = flatbuffers::Offset<flatbuffers::Vector<flatbuffers::Offset<ipc::Field>>>;

Fields FieldsOf(const ArrowColumn& parent, Builder& builder) {
  std::vector<flatbuffers::Offset<ipc::Field>> fields;
  for (const ArrowColumn& column : parent.children) {
    const Fields children = FieldsOf(column, builder);
    const auto name = builder.CreateString(column.name);
    const auto [type, parameters] = TypeOf(column, builder);
    fields.push_back(
        ipc::CreateField(builder, name, column.nullable, type, parameters, 0, children));
  }
  return builder.CreateVector(fields);
}

template <typename Number>
std::string_view BytesOf(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

std::string_view BytesOf(const Builder& builder) {
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

std::vector<std::uint8_t> PackBits(std::string_view flags) {
  std::vector<std::uint8_t> bits((flags.size() + 7) / 8);
  for (std::size_t i = 0; i < flags.size(); ++i) bits[i / 8] |= flags[i] << (i % 8);
  return bits;
}

// A batch's body, and the description of it that goes into the header.
class MessageBody {
 public:
  void AddColumn(const ArrowColumn& column) {
    const std::int64_t nulls = std::ranges::count(column.valid.view(), '\0');
    nodes.emplace_back(column.length(), nulls);
    nulls > 0 ? AddPart(BytesOf(PackBits(column.valid.view()))) : AddPart("");
    if (column.has_offsets() && column.children.empty()) AddPart(BytesOf(column.offsets));
    if (column.has_offsets() && !column.children.empty())
      AddPart(BytesOf(std::vector<std::int32_t>(column.offsets.begin(), column.offsets.end())));
    if (column.kind == Kind::kBoolean) return AddPart(BytesOf(PackBits(column.data.view())));
    if (column.children.empty()) AddPart(column.data.view());
    for (const ArrowColumn& child : column.children) AddColumn(child);
  }

  Buffer bytes;
  std::vector<ipc::FieldNode> nodes;
  std::vector<ipc::BodyPart> parts;

 private:
  void AddPart(std::string_view plain) {
    const std::size_t start = bytes.size();
    if (!plain.empty()) Compress(plain);
    parts.emplace_back(start, bytes.size() - start);
    while (bytes.size() % kAlignment != 0) bytes.Append('\0');
  }

  void Compress(std::string_view plain) {
    thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(
        ZSTD_createCCtx(), &ZSTD_freeCCtx);
    std::int64_t length = std::ssize(plain);
    const std::size_t room = ZSTD_compressBound(plain.size());
    char* const prefix = bytes.Reserve(sizeof length + room);
    char* const to = prefix + sizeof length;
    std::size_t size =
        ZSTD_compressCCtx(context.get(), to, room, plain.data(), plain.size(), kZstdLevel);
    FOREBAY_CHECK(!ZSTD_isError(size));
    if (size >= plain.size()) {
      size = plain.copy(to, plain.size());
      length = kNotCompressed;
    }
    std::memcpy(prefix, &length, sizeof length);
    bytes.EndAt(to + size);
  }
};

void AppendField(int number, std::string_view bytes, Buffer& out) {
  constexpr int kDelimited = 2;
  AppendVarint(number << 3 | kDelimited, out);
  AppendVarint(bytes.size(), out);
  out.Append(bytes);
}

}  // namespace

std::string ArrowSchemaMessage(const ArrowColumn& row) {
  Builder builder;
  const auto schema = ipc::CreateSchema(builder, 0, FieldsOf(row, builder));
  builder.Finish(
      ipc::CreateMessage(builder, ipc::Version::V5, ipc::Header::Schema, schema.Union()));
  return std::string(BytesOf(builder));
}

Buffer ArrowFlightData(const ArrowColumn& row) {
  MessageBody body;
  for (const ArrowColumn& column : row.children) body.AddColumn(column);
  Builder builder;
  const auto batch =
      ipc::CreateRecordBatchDirect(builder, row.length(), &body.nodes, &body.parts,
                                   ipc::CreateBodyCompression(builder, ipc::Codec::Zstd));
  builder.Finish(ipc::CreateMessage(builder, ipc::Version::V5, ipc::Header::RecordBatch,
                                    batch.Union(), static_cast<std::int64_t>(body.bytes.size())));
  Buffer message;
  AppendField(kDataHeaderField, BytesOf(builder), message);
  AppendField(kDataBodyField, body.bytes.view(), message);
  return message;
}

}  // namespace forebay::rows
