#include "tests/fuzz/targets.h"

#include <google/protobuf/descriptor.pb.h>
#include <zstd.h>
#include <nlohmann/json.hpp>

#include "app/registry.h"
#include "base/text.h"
#include "formats/json/json_documents.h"
#include "formats/protobuf/format.h"
#include "formats/sparkplug/format.h"
#include "formats/text/format.h"
#include "rows/propose/mapping_sample.h"
#include "rows/table/row_maker.h"
#include "schemas/log_generated.h"
#include "sources/eventhubs/options.h"
#include "sources/http/body.h"
#include "sources/http/event.h"
#include "sources/modbus/endpoint.h"
#include "sources/mqtt/broker/outbox.h"
#include "sources/mqtt/messages/event.h"
#include "sources/opcua/event.h"
#include "sources/queue/access.h"
#include "sources/queue/event.h"
#include "sources/queue/xml.h"
#include "sources/tags/tags_file.h"
#include "storage/log/checksum.h"

namespace forebay::testing {
namespace {

const config::Format kJson = formats::JsonFormat();
const config::Format kText = formats::TextFormat();

// Whatever becomes a JSON row must be valid JSON.
void MakeRow(rows::RowMaker& maker, const std::string& kind, std::string_view event) {
  static formats::JsonReader reader;
  const storage::Origin origin{"s", kind};
  const std::span<const relay::Fate> fates = maker.Open(origin, {0, event});
  for (std::size_t record = 0; record < fates.size(); ++record) {
    Buffer row;
    if (fates[record] == relay::Fate::kRow && maker.Make(record, row).ok() &&
        maker.Descriptor().empty())
      FOREBAY_CHECK(reader.Read(row.view()).ok());
  }
}

std::unique_ptr<rows::RowMaker> Maker(const config::RowShape& shape) {
  return std::make_unique<rows::RowMaker>(app::EventFormats(), shape, *rows::LayOut(shape, {}));
}

config::RowShape RawShape(const std::string& kind) {
  return {kind, app::EventFormats().at(kind).raw_columns};
}

void AmqpSections(std::string_view bytes) {
  static const auto maker = [] {
    config::RowShape shape = RawShape("eventhubs");
    shape.envelope.push_back(config::ColumnInGroup("annotation_or_property", "p"));
    return Maker(shape);
  }();
  MakeRow(*maker, "eventhubs", bytes);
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
  queue::Decode(bytes, scratch).IgnoreError();
  http::Decode(bytes, scratch).IgnoreError();
}

void ConnectionString(std::string_view text) {
  eventhubs::ParseHubAccess(text, "", false).IgnoreError();
  queue::ParseQueueAccess(text, false).IgnoreError();
  if (const auto column = config::ParseColumnType(text); column.ok()) {
    FOREBAY_CHECK(FormatColumnType(config::ParseColumnType(FormatColumnType(*column)).value()) ==
                  FormatColumnType(*column));
  }
}

void RowConversion(std::string_view body) {
  static const auto makers = [] {
    config::RowShape shape{.kind = "http", .splitting = {&kJson}};
    shape.schema = config::ParseColumnType(
                       "struct<s: string, b: boolean, i: tinyint, l: bigint, f: float, d: double, "
                       "m: decimal(38,9), y: date, t: timestamp, n: timestamp_ntz, x: binary, "
                       "v: variant, a: array<struct<t: timestamp>>, k: map<int, string>>")
                       ->type.children;
    shape.rescue_column = "r";
    shape.values = {*TimeZone::Find("+01:00"), {{"t", config::EpochUnit::kMillis}}};
    std::vector<std::unique_ptr<rows::RowMaker>> all;
    all.push_back(Maker(shape));
    shape.splitting.format = &kText;
    all.push_back(Maker(shape));
    shape.record_type = config::RecordType::kProtobuf;
    all.push_back(Maker(shape));
    return all;
  }();
  const std::string event = http::Encode(http::HttpEvent{"run", "", body});
  for (const auto& maker : makers) MakeRow(*maker, "http", event);
  http::SplitLines(body).IgnoreError();
}

void Path(std::string_view text) {
  if (const auto path = config::ParseJsonPath(text); path.ok())
    FOREBAY_CHECK(config::ParseJsonPath(FormatJsonPath(*path)).value() == *path);
}

// The input is the paths of `records`, of a field and of a route's condition, each on a line, and
// then the body.
void Splitting(std::string_view input) {
  const auto take_path = [&input] {
    const std::string_view line = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(input.size(), line.size() + 1));
    return config::ParseJsonPath(line).value_or(config::JsonPath());
  };
  config::RowShape shape{.kind = "http", .splitting = {&kJson}, .rescue_column = "r"};
  shape.schema = config::ParseColumnType("struct<a: int, l: array<struct<x: int>>, f: variant>")
                     ->type.children;
  shape.envelope = {config::PlainColumn("body", config::Fact::kBody)};
  shape.values.on_bad_value = config::OnBadValue::kNull;
  if (const config::JsonPath records = take_path(); !records.steps.empty())
    shape.splitting.records = records;
  shape.fields = {{"f", take_path()}};
  shape.routing = {.splitting = shape.splitting,
                   .routes = {{"route", {{take_path(), {}, {{"1", 1}}}}}}};
  const std::string event = http::Encode(http::HttpEvent{"run", "", input});
  MakeRow(*Maker(shape), "http", event);
  shape.route = "route";
  shape.splitting.records.reset();
  MakeRow(*Maker(shape), "http", event);
  shape.route.clear();
  shape.routing.splitting = shape.splitting = {
      .format = &kText, .options = formats::TextOptions{.header = true}.ToOptions()};
  MakeRow(*Maker(shape), "http", event);
}

// Each format that needs no file reads the input, and so does whatever is proposed for it.
void Formats(std::string_view body) {
  const config::SourceKind& kind = *app::SourceKinds().front();
  static const auto makers = [&kind] {
    std::vector<std::unique_ptr<rows::RowMaker>> all;
    for (const char* keys :
         {"format = 'xml'", "format = 'xml'\nrecords = '$.*.a[*]'\nfields.s = ['$.*.b[#]', '@~']",
          "format = 'influx'", "format = 'avro'", "format = 'value'\nfields.t = '$'",
          "format = 'text'\nheader = true\nfield_delimiter = 'whitespace'\ncomment_prefix = '#'"}) {
      all.push_back(Maker(*config::ParseRowShape(
          fmt::format("{}\nschema = {{ s = 'string', d = 'double', t = 'timestamp', x = 'binary', "
                      "a = 'array<struct<d: double>>', v = 'variant' }}\nrescue_column = 'r'\n"
                      "on_bad_value = 'null'\nnull_values = [-1]\nbinary_encoding = 'hex'\n"
                      "time_format = '%y%j %I:%M:%S.%f %p'\ntime_zone = 'UTC'",
                      keys),
          kind, {})));
    }
    return all;
  }();
  const std::string event = http::Encode(http::HttpEvent{"run", "", body});
  for (const auto& maker : makers) MakeRow(*maker, "http", event);
  rows::MappingSample sample(app::EventFormats(), kind, {});
  sample.AddFile(body);
  sample.Propose().IgnoreError();
}

// The body is a descriptor of a file, which has messages, enums and lists of many types.
void ProtobufBody(std::string_view body) {
  static const config::Format format = formats::ProtobufFormat();
  static const auto maker = [] {
    google::protobuf::FileDescriptorSet files;
    google::protobuf::FileDescriptorProto::descriptor()->file()->CopyTo(files.add_file());
    return Maker({.kind = "http",
                  .splitting = {.format = &format,
                                .options = {{"descriptor_file", files.SerializeAsString()},
                                            {"message_type", "FileDescriptorProto"}}},
                  .schema = {{"name"}},
                  .rescue_column = "r"});
  }();
  MakeRow(*maker, "http", http::Encode(http::HttpEvent{"run", "", body}));
}

void Sparkplug(std::string_view body) {
  static const config::Format format = sparkplug::Format();
  static const auto maker =
      Maker({.kind = "mqtt", .splitting = {&format}, .schema = format.columns});
  MakeRow(*maker, "mqtt", mqtt::Encode("run", {"spBv1.0/g/NDATA/n", std::string(body)}));
  MakeRow(*maker, "mqtt", body);
}

// What a broker sends. The first byte is the version, and how many of the rest each read gives.
void MqttPackets(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::size_t piece = 1U + static_cast<unsigned char>(bytes.front()) / 2;
  mqtt::PacketReader reader((bytes.front() & 1) != 0 ? mqtt::Version::k5 : mqtt::Version::k311);
  for (std::size_t at = 1; at < bytes.size(); at += piece) {
    reader.Add(bytes.substr(at, piece));
    auto packet = reader.Next();
    while (packet.ok() && *packet) packet = reader.Next();
    if (!packet.ok()) return;
  }
}

// A message that the broker takes must come back whole from its memo, and reach a subscriber whole.
void CheckPassedOn(const mqtt::broker::Publish& publish) {
  const std::string stored = mqtt::broker::Serialize(publish);
  const auto restored = mqtt::broker::Deserialize(stored);
  FOREBAY_CHECK(restored && mqtt::broker::Serialize(*restored) == stored);
  mqtt::broker::PostOffice office;
  mqtt::broker::Outbox outbox(office);
  outbox.Add({office.MakePost(publish, {})});
  std::string sent;
  outbox.Write(mqtt::Version::k5, {}, {}, stored.size() + 16, sent);
  mqtt::PacketReader reader(mqtt::Version::k5);
  reader.Add(sent);
  const auto packet = reader.Next();
  FOREBAY_CHECK(packet.ok() && *packet);
  const mqtt::MqttMessage& got = (*packet)->message;
  FOREBAY_CHECK(got.topic == publish.message.topic && got.body == publish.message.body &&
                got.properties == publish.message.properties);
}

// What a client sends. The first byte is how many of the rest each read gives.
void MqttRequests(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::size_t piece = 1U + static_cast<unsigned char>(bytes.front());
  mqtt::broker::RequestReader reader;
  for (std::size_t at = 1; at < bytes.size(); at += piece) {
    reader.Add(bytes.substr(at, piece));
    while (const auto request = reader.Next(1 << 20)) {
      if (std::holds_alternative<mqtt::broker::Violation>(*request)) return;
      if (const auto* publish = std::get_if<mqtt::broker::Publish>(&*request))
        CheckPassedOn(*publish);
      const auto* connect = std::get_if<mqtt::broker::Connect>(&*request);
      if (connect != nullptr && connect->will) CheckPassedOn(connect->will->publish);
    }
  }
}

// The first byte is how many of the rest each read gives. Both framings have requests out.
void ModbusAnswers(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::size_t piece = 1U + static_cast<unsigned char>(bytes.front());
  const std::array<modbus::Span, 2> asked = {
      {{1, modbus::Table::kHolding, 0, 2}, {2, modbus::Table::kCoil, 0, 9}}};
  for (const auto link : {modbus::Endpoint::Link::kTcp, modbus::Endpoint::Link::kSerial}) {
    const auto framing = modbus::Endpoint{link}.MakeFraming({});
    for (const modbus::Span& span : asked) framing->Send(span, {});
    for (std::size_t at = 1; at < bytes.size(); at += piece) {
      const auto arrivals = framing->Receive(bytes.substr(at, piece));
      if (!arrivals.ok()) break;
      FOREBAY_CHECK(framing->stray_bytes() <= at + piece);
      for (const modbus::Arrival& arrival : *arrivals) {
        FOREBAY_CHECK(arrival.match != modbus::Arrival::Match::kLatest ||
                      arrival.answer.Fits(asked[0]) || arrival.answer.Fits(asked[1]));
      }
    }
  }
}

void ModbusEndpoint(std::string_view text) {
  const auto endpoint = modbus::ParseEndpoint(text);
  if (endpoint.ok()) FOREBAY_CHECK(endpoint->CharacterTime() < 1s);
}

std::unique_ptr<rows::RowMaker> TagRowMaker(const std::string& name) {
  const auto kind = std::ranges::find(app::SourceKinds(), name, &config::SourceKind::name);
  const config::Format* format = (*kind)->formats.front();
  return Maker({.kind = name, .splitting = {format}, .schema = format->columns});
}

void ModbusEvent(std::string_view event) {
  static const auto maker = TagRowMaker("modbus");
  MakeRow(*maker, "modbus", event);
}

void OpcUaEvent(std::string_view event) {
  static const auto maker = TagRowMaker("opcua");
  MakeRow(*maker, "opcua", event);
  opcua::EventDecoder decoder;
  if (event.size() < 16 || !decoder.Open(event.substr(16), 0).ok()) return;
  for (std::size_t i = 0; i < decoder.size(); ++i) decoder.Get(i).IgnoreError();
}

// What an array or a structure becomes must be valid JSON.
void OpcUaValue(std::string_view variant) {
  using opcua::BuiltIn;
  using Form = opcua::Structure::Form;
  const std::vector<opcua::Structure::Field> fields = {
      {.name = "text", .type = BuiltIn::kString, .optional = true},
      {.name = "any", .type = BuiltIn::kVariant, .dimensions = 2},
      {.name = "more", .structure = {.number = 2}, .dimensions = 1, .optional = true}};
  const opcua::Definitions definitions = {{"", "urn:a"},
                                          {{{.number = 1}, {Form::kPlain, fields}},
                                           {{.number = 2}, {Form::kWithOptionalFields, fields}},
                                           {{.number = 3}, {Form::kUnion, fields}}}};
  opcua::ValueReader reader(definitions);
  const auto read = reader.Decode(variant);
  const auto* text = read.ok() ? std::get_if<std::string_view>(&read->value) : nullptr;
  if (text == nullptr) return;
  const bool is_json = (variant[0] & 0x80) != 0 || (variant[0] & 0x3F) > 21;
  FOREBAY_CHECK(IsUtf8(*text) && (!is_json || nlohmann::json::accept(*text)));
}

void TagsFile(std::string_view bytes) {
  const auto read = [](std::int64_t /*line*/, const Result<tags::TagEntry>& tag) {
    const auto node = opcua::NodeName::Parse(tag.ok() ? tag->Text("node") : "");
    if (node.ok()) opcua::FormatNode(node->id, {});
  };
  tags::ParseTagsFile(std::string(bytes), {.names = {"node"}}, read).IgnoreError();
}

void QueueReply(std::string_view xml) {
  static const auto maker = Maker(RawShape("queue"));
  const auto messages = queue::ReadMessages(xml);
  if (!messages.ok()) return;
  for (const relay::QueueMessage& message : *messages) {
    FOREBAY_CHECK(IsWord(message.id, "-_"));
    MakeRow(*maker, "queue", message.event);
  }
}

}  // namespace

const std::map<std::string, std::function<void(std::string_view)>>& FuzzTargets() {
  static const std::map<std::string, std::function<void(std::string_view)>> targets = {
      {"amqp", AmqpSections},
      {"block", StoredBlock},
      {"connection_string", ConnectionString},
      {"rows", RowConversion},
      {"path", Path},
      {"splitting", Splitting},
      {"formats", Formats},
      {"protobuf", ProtobufBody},
      {"sparkplug", Sparkplug},
      {"mqtt_packets", MqttPackets},
      {"mqtt_requests", MqttRequests},
      {"modbus_answers", ModbusAnswers},
      {"modbus_endpoint", ModbusEndpoint},
      {"modbus_event", ModbusEvent},
      {"opcua_event", OpcUaEvent},
      {"opcua_value", OpcUaValue},
      {"file_records", FileRecords},
      {"file_state", FileState},
      {"order", OrderFile},
      {"tags_file", TagsFile},
      {"queue_reply", QueueReply}};
  return targets;
}

}  // namespace forebay::testing
