// Runs the cases in cases/, whose README describes them, and those that the formats' makers encode.
#include <google/protobuf/unknown_field_set.h>

#include <nlohmann/json.hpp>

#include "amqp/codec.h"
#include "base/text.h"
#include "emulator/arrow_rows.h"
#include "emulator/row_checker.h"
#include "rows/propose/mapping_sample.h"
#include "rows/route/router.h"
#include "rows/table/encoder.h"
#include "sources/http/event.h"
#include "sources/mqtt/messages/event.h"
#include "sources/mqtt/messages/nodes.h"
#include "sources/queue/event.h"
#include "tests/mqtt/memo_store.h"
#include "tests/rows/fake_catalog.h"
#include "tests/support/config_text.h"
#include "tests/support/manual_clock.h"
#include "tests/support/memory_engine.h"
#include "tests/support/process.h"
#include "tests/support/test_log.h"
#include "tests/support/vendor.h"

namespace forebay::testing {
namespace {

using Json = nlohmann::json;

const std::map<std::string, std::string> kKeysByKind = {
    {"http", kHttpKeys},
    {"mqtt", "type = 'mqtt'\nbroker = 'mqtt://b'\ntopics = '#'\n"},
    {"queue",
     "type = 'queue'\nqueue_name = 'jobs'\nconnection_string = 'UseDevelopmentStorage=true'\n"},
    {"eventhubs",
     "type = 'eventhubs'\nconnection_string = "
     "'Endpoint=sb://n/;SharedAccessSignature=s;EntityPath=h'\n"}};

std::vector<emulator::Field> EmulatedTable(const std::vector<config::Column>& columns) {
  Strings declared;
  for (const config::Column& column : columns)
    declared.push_back(fmt::format("`{}` {}", column.name, SqlType(column)));
  const Scratch folder;
  emulator::Workspace workspace;
  workspace.folder = folder.path();
  const MutexLock lock(workspace.mutex);
  EXPECT_EQ(RunSql(workspace, fmt::format("CREATE TABLE a.b.c ({})", Join(declared, ", "))), Ok());
  return *workspace.tables.at("a.b.c").columns;
}

// The values of a protobuf message's field.
Strings FieldValues(const Buffer& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  EXPECT_TRUE(fields.ParseFromString(std::string(message.view())));
  Strings values;
  for (int i = 0; i < fields.field_count(); ++i) {
    if (fields.field(i).number() == number) values.push_back(fields.field(i).length_delimited());
  }
  return values;
}

// What the emulator makes of one request.
Json StoredRows(config::RecordType type, std::vector<emulator::Field> table,
                const std::string& descriptor, const Buffer& request) {
  Strings records = FieldValues(request, 1);
  if (type == config::RecordType::kArrow) {
    table = Must(emulator::ColumnsOfArrowSchema(table, descriptor));
    records = Must(emulator::ArrowToJson(table, FieldValues(request, 2).at(0),
                                         FieldValues(request, 1000).at(0)));
  }
  const auto checker = Must(
      emulator::RowChecker::Make(table, type == config::RecordType::kProtobuf ? descriptor : "",
                                 type == config::RecordType::kJson, /*keep_rows=*/true));
  Json all = Json::array();
  for (const std::string& record : records) {
    emulator::Rows rows;
    EXPECT_EQ(checker->Add(record, rows), Ok());
    all.push_back(Json::parse(rows.lines, nullptr, /*allow_exceptions=*/false));
  }
  return all;
}

std::string BodyOfCase(const Json& one) {
  return one.value("body", FromBase64(one.value("body_base64", "")).value_or(""));
}

// As the log would hold it.
std::string EventOfCase(const Json& one, const std::string& kind) {
  const std::string body = BodyOfCase(one);
  if (kind == "http")
    return http::Encode(http::HttpEvent{"run", one.value("content_type", ""), body});
  if (kind == "queue") return queue::Encode({.id = "id", .text = body});
  if (kind == "eventhubs") return amqp::EncodeEvent(body, "");
  std::string event;
  ManualClock clock;
  MemoStore store;
  mqtt::Nodes nodes(
      store.state(), clock, {{"#"}, 1 << 20, 1min},
      [&](const mqtt::MqttMessage& message) { event = mqtt::Encode("run", message); });
  Json messages = one.value("before", Json::array());
  messages.push_back(one);
  for (const Json& message : messages) {
    nodes.OnMessage({.topic = message.value("topic", "plant/a"),
                     .body = BodyOfCase(message),
                     .content_type = message.value("content_type", "")});
    clock.now += 1min;
    nodes.Step();
  }
  return event;
}

// Only the columns that `expected` names anywhere.
Json WithColumnsOf(const Json& expected, Json rows) {
  for (Json& row : rows) {
    for (auto column = row.begin(); column != row.end();) {
      const auto names_it = [&](const Json& other) { return other.contains(column.key()); };
      column = std::ranges::any_of(expected, names_it) ? std::next(column) : row.erase(column);
    }
  }
  return rows;
}

class PayloadCases : public ::testing::TestWithParam<std::string> {
 protected:
  // Returns how many there were.
  int CheckEach(const std::string& text, const std::string& file) {
    const std::vector<std::string_view> lines = Split(Trim(text), '\n');
    for (const std::string_view line : lines) {
      const Json one = Json::parse(line);
      for (const auto& [kind, keys] : kKeysByKind) {
        if (one.contains("topic") && kind != "mqtt") continue;
        if ((one.contains("content_type") && kind != "http" && kind != "mqtt") ||
            one.value("source", kind) != kind)
          continue;
        SCOPED_TRACE(fmt::format("{}, by {}: {}: {}", file, kind, one.value("kind", ""),
                                 one.value("body", "")));
        Check(one, kind, fmt::format("{}record_type = '{}'\n", keys, GetParam()));
      }
    }
    return static_cast<int>(lines.size());
  }

 private:
  static Result<config::Source> SourceOfCase(const Json& one, const std::string& keys) {
    Result<config::Source> source = SourceWith(keys + one.value("config", ""));
    if (!source.ok() || !one.contains("from_sample")) return source;
    rows::MappingSample sample(app::EventFormats(), *source->kind, source->rows);
    sample.AddFile(BodyOfCase(one));
    ASSIGN_OR_RETURN(const std::string proposal, sample.Propose());
    for (const Json& part : one.value("proposes", Json::array()))
      EXPECT_THAT(proposal, HasSubstr(part));
    return SourceWith(keys + proposal + one.value("kept_config", ""));
  }

  void Check(const Json& one, const std::string& kind, const std::string& keys) {
    const Result<config::Source> read = SourceOfCase(one, keys);
    if (one.contains("refusal_names")) {
      EXPECT_THAT(Message(read.status()), HasSubstr(one["refusal_names"]));
      return;
    }
    ASSERT_EQ(read.status(), Ok());
    const config::Source& source = *read;
    const std::vector<config::Column> table =
        one.contains("table")
            ? Must(config::ParseColumnType("struct<" + one.value("table", "") + ">")).type.children
            : DeclaredColumns(source.rows);
    FakeCatalog catalog(clock_);
    catalog.EndLook(table, /*current=*/true);
    const auto encoder = rows::MakeEncoder(core_->context(), app::EventFormats(), source, catalog);
    const std::string descriptor = Must(encoder->Prepare()).value_or("");

    const std::string event = EventOfCase(one.value("later", one), kind);
    const storage::Origin origin{"s", kind};
    const auto split = rows::SplitEventsOf(app::EventFormats(), source)();
    ASSERT_TRUE(split->Open(origin, {0, event}, relay::SplitEvent::kAnyRoom));
    const auto batch = encoder->NewBatch(0);
    const std::span<const relay::Fate> fates = encoder->Open(origin, *split);
    Status first_failure;
    for (std::int64_t record = 0; record < std::ssize(fates); ++record) {
      if (fates[record] == relay::Fate::kRow) first_failure.Update(batch->Add(record));
    }
    EXPECT_EQ(!first_failure.ok() && relay::BlameFor(first_failure) == relay::Blame::kRecord,
              one.value("dead_letters", 0) > 0)
        << Message(first_failure);
    EXPECT_THAT(Message(first_failure), HasSubstr(one.value("reason_names", "")));
    const Json stored = batch->rows() == 0
                            ? Json::array()
                            : StoredRows(source.rows.record_type, EmulatedTable(table), descriptor,
                                         batch->Finish());
    const bool may_have_more = one.contains("from_sample") || one.contains("only_named_columns") ||
                               source.rows.splitting.has_own_columns();
    EXPECT_EQ(may_have_more ? WithColumnsOf(one.at("rows"), stored) : stored, one.at("rows"));
  }

  ManualClock clock_;
  MemoryDisk disk_;
  std::unique_ptr<relay::Core> core_ =
      Must(OpenCore(std::make_unique<MemoryEngine>(disk_), clock_, {1 << 30}));
};

TEST_P(PayloadCases, EachGivesItsRows) {
  int cases = 0;
  for (const auto& file : std::filesystem::directory_iterator(InProject("tests/rows/cases"))) {
    if (file.path().extension() == ".jsonl")
      cases += CheckEach(Slurp(file.path()), file.path().filename());
  }
  EXPECT_GT(cases, 0);
}

TEST_P(PayloadCases, SoDoesWhatFastavroAndProtocEncode) {
  REQUIRE_VENDOR_PACKAGE("build/venv/installed.txt");
  const Scratch folder;
  const Outcome made = RunToEnd({InProject("build/venv/bin/python"),
                                 InProject("tests/conformance/encoded_cases.py"), folder.path()});
  ASSERT_EQ(made.status, 0) << made.errors;
  EXPECT_GT(CheckEach(made.output, "encoded_cases.py"), 20);
}

INSTANTIATE_TEST_SUITE_P(As, PayloadCases, ::testing::Values("json", "protobuf", "arrow"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace forebay::testing
