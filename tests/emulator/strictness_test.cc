// The emulator must refuse what the service would, or passing against it would prove nothing.
#include "base/length_prefix.h"
#include "net/url.h"
#include "rows/write/arrow_ipc.h"
#include "tests/support/site.h"
#include "zerobus/sink.h"

namespace forebay::testing {
namespace {

class EmulatorStrictness : public Site {
 protected:
  std::unique_ptr<relay::Sink> MakeSink(config::RecordType type) {
    const config::Target target{
        .workspace_url = settings_["DATABRICKS_WORKSPACE_URL"],
        .zerobus_host = "127.0.0.1",
        .zerobus_port = Must(net::ParseUrl(settings_["ZEROBUS_ENDPOINT"], "")).port,
        .zerobus_tls = false,
        .client_id = settings_["DATABRICKS_CLIENT_ID"],
        .client_secret = settings_["DATABRICKS_CLIENT_SECRET"]};
    return zerobus::MakeSink(target, kTable, type, [] {});
  }

  // An Arrow batch with these columns and so many rows, whose values are NULL or empty.
  static rows::ArrowColumn Batch(const std::string& columns, int count = 0) {
    rows::ArrowColumn batch(Must(config::ParseColumnType("struct<" + columns + ">")));
    for (int i = 0; i < count; ++i) batch.EndContainer();
    return batch;
  }

  // Why an Arrow stream with these columns is refused; empty if it opens.
  std::string ArrowRefusal(const std::string& columns) {
    const auto sink = MakeSink(config::RecordType::kArrow);
    const auto stream = sink->Open(rows::ArrowSchemaMessage(Batch(columns)));
    EXPECT_TRUE(Eventually([&] { return stream->Poll().opened || stream->Poll().ended; }));
    return Message(stream->Poll().ended.value_or(Ok()));
  }

  // OK if the row is acknowledged.
  Code Ingest(const std::string& row) {
    const auto sink = MakeSink(config::RecordType::kJson);
    const auto stream = sink->Open("");
    EXPECT_TRUE(Eventually([&] { return stream->Poll().writable; }));
    // By hand, since the relay's own writer would not let a row that is too large through.
    Buffer batch;
    batch.Append("\x0A");
    AppendVarint(row.size(), batch);
    batch.Append(row);
    stream->Send(std::move(batch), 1);
    EXPECT_TRUE(
        Eventually([&] { return stream->Poll().ended || stream->Poll().acked_requests > 0; }));
    return stream->Poll().ended.value_or(Ok()).code();
  }
};

TEST_F(EmulatorStrictness, EveryRowIsHeldToTheTablesColumns) {
  Sql("CREATE TABLE main.ingest.events (id INT NOT NULL, s STRING, t TIMESTAMP, v VARIANT, "
      "d DECIMAL(4, 2), a ARRAY<TINYINT>)");
  CreateTable();  // for its grants
  EXPECT_EQ(Ingest(R"({"id":1,"s":"x","t":5,"v":"{}","d":"-12.34","a":[127]})"), Code::kOk);
  for (const char* row : {R"({"s":"x"})", R"({"id":1,"other":1})", R"({"ID":1})",
                          R"({"id":2147483648})", R"({"id":1,"s":5})", R"({"id":1,"s":null})",
                          R"({"id":1,"v":{}})", R"({"id":1,"t":"2026-01-01T00:00:00Z"})",
                          R"({"id":1,"d":"123.4"})", R"({"id":1,"a":[128]})", R"({"id":1)"}) {
    EXPECT_EQ(Ingest(row), Code::kInvalidArgument) << row;
  }
  EXPECT_EQ(Ingest(R"({"id":1,"s":")" + std::string(10 << 20, 'x') + "\"}"), Code::kOutOfRange);
  EXPECT_EQ(Delivered(), 1);
}

TEST_F(EmulatorStrictness, TheRescueColumnCatchesFieldsAndCannotBeSet) {
  Sql("CREATE TABLE main.ingest.events (id INT, rest VARIANT);"
      "ALTER TABLE main.ingest.events ALTER COLUMN rest SET TAGS ('zerobus-rescue')");
  CreateTable();
  EXPECT_EQ(Ingest(R"({"id":"x","other":1})"), Code::kOk);
  EXPECT_EQ(Ingest(R"({"id":1,"rest":"{}"})"), Code::kInvalidArgument);
}

TEST_F(EmulatorStrictness, AnArrowSchemaMayLeaveOutOnlyWhatCanBeNull) {
  Sql("CREATE TABLE main.ingest.events (id INT NOT NULL, s STRING, a ARRAY<ARRAY<INT>>)");
  CreateTable();
  EXPECT_EQ(ArrowRefusal("id: int not null"), "");
  EXPECT_THAT(ArrowRefusal("s: string"), HasSubstr("the rows lack a NOT NULL column"));
  EXPECT_THAT(ArrowRefusal("id: int not null, x: int"), HasSubstr("the table lacks one"));
  EXPECT_THAT(ArrowRefusal("s: string, id: int not null"), HasSubstr("in another order"));
  EXPECT_THAT(ArrowRefusal("id: bigint not null"), HasSubstr("another type"));
  EXPECT_THAT(ArrowRefusal("id: int not null, a: array<array<int>>"), HasSubstr("nests arrays"));
  EXPECT_THAT(ArrowRefusal("a: int, b: int, c: int, d: int"), HasSubstr("number of columns"));
}

TEST_F(EmulatorStrictness, AStreamThatWasCutShortAcknowledgesNothingMore) {
  Sql("CREATE TABLE main.ingest.events (id INT)");
  CreateTable();
  Emulator("zerobus", {{"ack_at_most_rows", 3}, {"grace_ms", 600'000}});
  const auto sink = MakeSink(config::RecordType::kArrow);
  const auto stream = sink->Open(rows::ArrowSchemaMessage(Batch("id: int")));
  AWAIT(stream->Poll().writable);
  stream->Send(rows::ArrowFlightData(Batch("id: int", 5)), 5);
  AWAIT(stream->Poll().closing_within && stream->Poll().writable);
  Emulator("zerobus", {{"ack_at_most_rows", 0}});
  stream->Send(rows::ArrowFlightData(Batch("id: int", 5)), 5);
  stream->Finish();
  AWAIT(stream->Poll().ended.has_value());
  EXPECT_EQ(stream->Poll().acked_requests, 0);
  EXPECT_EQ(stream->Poll().acked_rows_of_next, 3);
  EXPECT_EQ(Delivered(), 3);
}

}  // namespace
}  // namespace forebay::testing
