// Runs the cases in cases/, whose README describes them.
#include <google/protobuf/unknown_field_set.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "emulator/arrow_rows.h"
#include "emulator/row_checker.h"
#include "rows/route/router.h"
#include "rows/table/encoder.h"
#include "sources/http/event.h"
#include "tests/rows/fake_catalog.h"
#include "tests/support/config_text.h"
#include "tests/support/manual_clock.h"
#include "tests/support/memory_engine.h"
#include "tests/support/process.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

using Json = nlohmann::json;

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

class PayloadCases : public ::testing::TestWithParam<std::string> {
 protected:
  void Check(const Json& one) {
    const config::Source source = Must(SourceWith(fmt::format(
        "{}record_type = '{}'\n{}", kHttpKeys, GetParam(), one.at("config").get<std::string>())));
    const std::vector<config::Column> table =
        one.contains("table")
            ? Must(config::ParseColumnType("struct<" + one.value("table", "") + ">")).type.children
            : DeclaredColumns(source.rows);
    FakeCatalog catalog(clock_);
    catalog.EndLook(table, /*current=*/true);
    const auto encoder = rows::MakeEncoder(core_->context(), app::EventFormats(), source, catalog);
    const std::string descriptor = Must(encoder->Prepare()).value_or("");

    const std::string body =
        one.value("body", FromBase64(one.value("body_base64", "")).value_or(""));
    const std::string event =
        http::Encode(http::HttpEvent{"run", one.value("content_type", ""), body});
    const storage::Origin origin{"s", "http"};
    const auto split = rows::SplitEventsOf(app::EventFormats(), source)();
    ASSERT_TRUE(split->Open(origin, {0, event}, relay::SplitEvent::kAnyRoom));
    const auto batch = encoder->NewBatch(0);
    const std::span<const relay::Fate> fates = encoder->Open(origin, *split);
    Status first_failure;
    for (std::int64_t record = 0; record < std::ssize(fates); ++record) {
      if (fates[record] == relay::Fate::kRow) first_failure.Update(batch->Add(record));
    }
    EXPECT_EQ(first_failure.code(),
              one.value("dead_letters", 0) > 0 ? Code::kInvalidArgument : Code::kOk)
        << Message(first_failure);
    EXPECT_THAT(Message(first_failure), HasSubstr(one.value("reason_names", "")));
    EXPECT_EQ(batch->rows() == 0 ? Json::array()
                                 : StoredRows(source.rows.record_type, EmulatedTable(table),
                                              descriptor, batch->Finish()),
              one.at("rows"));
  }

  ManualClock clock_;
  MemoryDisk disk_;
  std::unique_ptr<relay::Core> core_ =
      Must(OpenCore(std::make_unique<MemoryEngine>(disk_), clock_, {1 << 30}));
};

TEST_P(PayloadCases, EachGivesItsRows) {
  int cases = 0;
  for (const auto& file : std::filesystem::directory_iterator(InProject("tests/rows/cases"))) {
    if (file.path().extension() != ".jsonl") continue;
    const std::string text = Slurp(file.path());
    for (const std::string_view line : Split(Trim(text), '\n')) {
      const Json one = Json::parse(line);
      SCOPED_TRACE(file.path().filename().string() + ": " + one.at("kind").get<std::string>());
      Check(one);
      ++cases;
    }
  }
  EXPECT_GT(cases, 0);
}

INSTANTIATE_TEST_SUITE_P(As, PayloadCases, ::testing::Values("json", "protobuf", "arrow"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace forebay::testing
