// The same reading in each format, from the stored event to its row. An item is one event.
#include <benchmark/benchmark.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/unknown_field_set.h>

#include <bit>

#include "amqp/codec.h"
#include "app/registry.h"
#include "base/text.h"
#include "rows/table/row_maker.h"

namespace forebay {
namespace {

namespace pb = google::protobuf;

constexpr int kLevels = 8;

// Besides its levels, it has a device, a count and a time.
struct Reading {
  std::string device;
  std::int64_t count = 0;
  std::int64_t at_ms = 0;
  std::vector<double> levels;
};

// Joins what `write` makes of each level and its name.
template <typename Write>
std::string EachLevel(const Reading& reading, const Write& write) {
  std::string text;
  for (int i = 0; i < kLevels; ++i) text += write(fmt::format("level{}", i), reading.levels[i]);
  return text;
}

std::string AsJson(const Reading& r) {
  return fmt::format(
      R"({{"device":"{}","count":{},"time":{}{}}})", r.device, r.count, r.at_ms,
      EachLevel(r, [](auto name, double v) { return fmt::format(R"(,"{}":{})", name, v); }));
}

std::string AsXml(const Reading& r) {
  return fmt::format(R"(<reading device="{}"><count>{}</count><time>{}</time>{}</reading>)",
                     r.device, r.count, r.at_ms, EachLevel(r, [](auto name, double v) {
                       return fmt::format("<{0}>{1}</{0}>", name, v);
                     }));
}

std::string AsInflux(const Reading& r) {
  return fmt::format(
      "tank,device={} count={}i{} {}", r.device, r.count,
      EachLevel(r, [](auto name, double v) { return fmt::format(",{}={}", name, v); }), r.at_ms);
}

std::string AvroLong(std::int64_t number) {
  std::string bytes;
  auto rest = static_cast<std::uint64_t>(2 * number);
  for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
  return bytes + static_cast<char>(rest);
}

std::string AsAvro(const Reading& r) {
  return AvroLong(std::ssize(r.device)) + r.device + AvroLong(r.count) + AvroLong(r.at_ms) +
         EachLevel(r, [](const std::string& /*name*/, double v) {
           const auto bytes = std::bit_cast<std::array<char, sizeof v>>(v);
           return std::string(bytes.begin(), bytes.end());
         });
}

std::string AsProtobuf(const Reading& r) {
  pb::UnknownFieldSet fields;
  fields.AddLengthDelimited(1, r.device);
  fields.AddVarint(2, r.count);
  fields.AddVarint(3, r.at_ms);
  for (int i = 0; i < kLevels; ++i)
    fields.AddFixed64(4 + i, std::bit_cast<std::uint64_t>(r.levels[i]));
  std::string bytes;
  fields.SerializeToString(&bytes);
  return bytes;
}

std::string OneLevelAsJson(const Reading& r) {
  return fmt::format(R"({{"level0":{}}})", r.levels[0]);
}
std::string OneLevelBare(const Reading& r) { return fmt::format("{}", r.levels[0]); }

// What schema_file or descriptor_file would give.
config::FormatOptions OptionsFor(const std::string& format) {
  pb::FileDescriptorSet files;
  files.add_file()->set_name("reading.proto");
  pb::DescriptorProto& message = *files.mutable_file(0)->add_message_type();
  message.set_name("Reading");
  std::vector<std::string> avro_fields;
  const auto add = [&](const std::string& name, pb::FieldDescriptorProto::Type type,
                       const char* avro_type) {
    pb::FieldDescriptorProto& field = *message.add_field();
    field.set_name(name);
    field.set_number(message.field_size());
    field.set_type(type);
    avro_fields.push_back(fmt::format(R"({{"name":"{}","type":{}}})", name, avro_type));
  };
  add("device", pb::FieldDescriptorProto::TYPE_STRING, R"("string")");
  add("count", pb::FieldDescriptorProto::TYPE_INT64, R"("long")");
  add("time", pb::FieldDescriptorProto::TYPE_INT64,
      R"({"type":"long","logicalType":"timestamp-millis"})");
  for (int i = 0; i < kLevels; ++i)
    add(fmt::format("level{}", i), pb::FieldDescriptorProto::TYPE_DOUBLE, R"("double")");
  if (format == "protobuf")
    return {{"descriptor_file", files.SerializeAsString()}, {"message_type", "Reading"}};
  if (format != "avro") return {};
  return {{"schema_file",
           fmt::format(R"({{"type":"record","name":"R","fields":[{}]}})", Join(avro_fields, ","))}};
}

void RowFrom(benchmark::State& state, const std::string& format,
             std::string (*encode)(const Reading&), bool one_level = false) {
  const storage::Origin origin{"s", "eventhubs", {"namespace", "hub", "group"}, "0"};
  std::vector<std::string> events;
  for (std::int64_t i = 0; i < 2000; ++i) {
    Reading reading{fmt::format("pump-{}", i % 50), i * 7, 1'773'835'200'000 + i};
    for (int k = 0; k < kLevels; ++k)
      reading.levels.push_back(static_cast<double>((i * 7919 + k * 104'729L) % 100'000) / 100);
    events.push_back(amqp::EncodeEvent(encode(reading), ""));
  }
  std::string keys = "epoch_unit = 'ms'\nschema.level0 = 'double'\n";
  if (!one_level) {
    keys =
        "epoch_unit = 'ms'\nschema.device = 'string'\nschema.count = 'bigint'\nschema.time = "
        "'timestamp'\n";
    for (int i = 0; i < kLevels; ++i) keys += fmt::format("schema.level{} = 'double'\n", i);
  }
  const config::SourceKind& kind = *app::SourceKinds().front();
  const config::Format* chosen = *std::ranges::find(kind.formats, format, &config::Format::name);
  const config::RowShape shape = *config::ParseRowShape(
      keys, kind,
      {.kind = kind.name, .splitting = {.format = chosen, .options = OptionsFor(format)}});
  rows::RowMaker maker(app::EventFormats(), shape, *rows::LayOut(shape, {}));
  Buffer out;
  for (std::size_t i = 0; state.KeepRunning(); ++i) {
    out.Clear();
    maker.Open(origin, {0, events[i % events.size()]});
    FOREBAY_CHECK(maker.Make(0, out).ok() && maker.drift().missing == 0);
  }
}
BENCHMARK_CAPTURE(RowFrom, json, "json", &AsJson);
BENCHMARK_CAPTURE(RowFrom, xml, "xml", &AsXml);
BENCHMARK_CAPTURE(RowFrom, influx, "influx", &AsInflux);
BENCHMARK_CAPTURE(RowFrom, avro, "avro", &AsAvro);
BENCHMARK_CAPTURE(RowFrom, protobuf, "protobuf", &AsProtobuf);
BENCHMARK_CAPTURE(RowFrom, json_of_one_value, "json", &OneLevelAsJson, true);
BENCHMARK_CAPTURE(RowFrom, value, "value", &OneLevelBare, true);

}  // namespace
}  // namespace forebay
