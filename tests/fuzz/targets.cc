#include "tests/fuzz/targets.h"

#include <zstd.h>

#include "base/text.h"
#include "config/connection_string.h"
#include "relay/intake/stored_event.h"
#include "rows/row_maker.h"
#include "schemas/log_generated.h"
#include "sources/http/body.h"
#include "sources/queue/xml.h"
#include "storage/log/checksum.h"

namespace forebay::testing {
namespace {

// Whatever becomes a JSON row must be valid JSON.
void MakeRow(rows::RowMaker& maker, const std::string& kind, std::string_view event) {
  static rows::JsonReader reader;
  Buffer row;
  if (!maker.Make({"s", kind}, {0, event}, 0, row).ok() || !row.view().starts_with('{')) return;
  FOREBAY_CHECK(reader.Read(row.view()).ok());
}

std::unique_ptr<rows::RowMaker> Maker(const config::RowShape& shape) {
  return std::make_unique<rows::RowMaker>(shape, *rows::LayOut(shape, {}));
}

void AmqpSections(std::string_view bytes) {
  static const auto maker = [] {
    config::RowShape shape = config::RawShape(config::kEventHubsKind);
    shape.envelope.push_back({{"p"}, config::Fact::kAnnotationOrProperty, false, "p"});
    return Maker(shape);
  }();
  MakeRow(*maker, config::kEventHubsKind, bytes);
}

// Random bytes would all stop at the checksum, so they are also tried behind each outer layer.
void StoredBlock(std::string_view bytes) {
  storage::Block block;
  const auto open = [&](const std::string& stored) {
    if (!block.Open(stored).ok()) return;
    for (const storage::Event& event : block.After(-1)) IsUtf8(event.bytes);
  };
  const auto wrap = [](std::string_view frame) {
    flatbuffers::FlatBufferBuilder builder;
    const disk::Extent extent(-1, 1, 2, 0);
    return storage::FinishChecked(builder,
                                  disk::CreateBlock(builder, &extent, disk::Encoding::ZstdEvents,
                                                    storage::CreateBytes(builder, frame)));
  };
  const std::uint32_t crc = storage::LittleEndianCrc(bytes.data(), bytes.size());
  open(std::string(bytes).append(reinterpret_cast<const char*>(&crc), sizeof crc));
  if (bytes.empty()) return;
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), -9));
  open(wrap(frame));
  Buffer scratch;
  relay::DecodeQueueEvent(bytes, scratch).IgnoreError();
  relay::DecodeHttpEvent(bytes, scratch).IgnoreError();
}

void ConnectionString(std::string_view text) {
  config::ParseHubAccess(text, "", false).IgnoreError();
  config::ParseQueueAccess(text, false).IgnoreError();
  if (const auto column = config::ParseColumnType(text); column.ok()) {
    FOREBAY_CHECK(SqlType(config::ParseColumnType(SqlType(*column)).value()) == SqlType(*column));
  }
}

void RowConversion(std::string_view body) {
  static const auto makers = [] {
    config::RowShape shape{.kind = config::kHttpKind, .format = config::Format::kJson};
    shape.schema = config::ParseColumnType(
                       "struct<s: string, b: boolean, i: tinyint, l: bigint, f: float, d: double, "
                       "m: decimal(38,9), y: date, t: timestamp, n: timestamp_ntz, x: binary, "
                       "v: variant, a: array<struct<t: timestamp>>, k: map<int, string>>")
                       ->type.children;
    shape.rescue_column = "r";
    shape.times = {*TimeZone::Find("+01:00"), {{"t", config::EpochUnit::kMillis}}};
    std::vector<std::unique_ptr<rows::RowMaker>> all;
    all.push_back(Maker(shape));
    shape.format = config::Format::kText;
    all.push_back(Maker(shape));
    shape.record_type = config::RecordType::kProtobuf;
    all.push_back(Maker(shape));
    return all;
  }();
  const std::string event = relay::Encode(relay::HttpEvent{"run", "", body});
  for (const auto& maker : makers) MakeRow(*maker, config::kHttpKind, event);
  http::SplitLines(body).IgnoreError();
}

void QueueReply(std::string_view xml) {
  static const auto maker = Maker(config::RawShape(config::kQueueKind));
  const auto messages = queue::ReadMessages(xml);
  if (!messages.ok()) return;
  for (const relay::QueueMessage& message : *messages) {
    FOREBAY_CHECK(IsWord(message.id, "-_"));
    MakeRow(*maker, config::kQueueKind, message.event);
  }
}

}  // namespace

const std::map<std::string, std::function<void(std::string_view)>>& FuzzTargets() {
  static const std::map<std::string, std::function<void(std::string_view)>> targets = {
      {"amqp", AmqpSections},
      {"block", StoredBlock},
      {"connection_string", ConnectionString},
      {"rows", RowConversion},
      {"queue_reply", QueueReply}};
  return targets;
}

}  // namespace forebay::testing
