#include "base/text.h"
#include "tests/support/hex.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class TypedRows : public Site {
 protected:
  void Put(const Strings& bodies) {
    Emulator("hubs/events", {{"partition", 0}, {"bodies", bodies}});
  }
  void Grant() {
    create_table_ = false;
    CreateTable();
  }

  // Runs the SQL that was written for Databricks on PostgreSQL, over the rows delivered.
  std::string CountThroughView(const std::string& table_sql, const std::string& view_sql) {
    const auto translate = [](std::string sql) {
      for (const auto& [from, to] : Keys{{"`", "\""},
                                         {"main.ingest.", ""},
                                         {" USING DELTA", ""},
                                         {" STRING", " TEXT"},
                                         {" TIMESTAMP", " BIGINT"}}) {
        sql = ReplaceAll(sql, from, to);
      }
      return sql;
    };
    const std::string name = ReplaceAll(Source()["table"], "'", "").substr(12);
    const Postgres postgres;
    postgres.Query(translate(table_sql.substr(0, table_sql.find(") USING DELTA") + 1)));
    postgres.Query(translate(view_sql));
    postgres.Query(
        fmt::format("INSERT INTO {0} SELECT * FROM json_populate_recordset(NULL::{0}, $j${1}$j$)",
                    name, Json(Rows("main.ingest." + name)).dump()));
    return postgres.Query(fmt::format("SELECT count(*) FROM {}_distinct", name));
  }
};

TEST_F(TypedRows, RawColumnsAreRenamedOrLeftOutToSuitAnExistingTable) {
  Source()["columns"] =
      "{ identity = false, offset = 'eh_offset', consumer_group = false, content_type = false, "
      "partition_key = false, body = 'payload', body_encoding = false, properties = false, "
      "system_properties = false, ingested_at = false, iothub-connection-device-id = 'device', "
      "property.unit = true }";
  Source()["record_type"] = "'protobuf'";
  Sql("CREATE TABLE main.ingest.events (payload STRING, device STRING, unit STRING, eh_offset "
      "STRING)");
  const std::string message =
      Hex("005372 c1 22 02 a31b'iothub-connection-device-id' a102'd7'"
          "005374 c1 09 02 a104'unit' 5402 005375 a002'hi'");
  Emulator("hubs/events", {{"amqp_base64", {Base64(message)}}});
  StartRelay();
  AWAIT(Delivered() == 1);
  EXPECT_EQ(Rows()[0], Json::parse(R"({"eh_offset":"0","payload":"hi","device":"d7","unit":"2"})"));
}

TEST_F(TypedRows, ChangesInTheProducerAreCountedAndRescued) {
  Source().insert({{"schema", "{ a = 'int', b = 'int' }"}, {"rescue_column", "'rest'"}});
  Put({R"({"a":1,"PRIVATE":[2]})", R"({"a":1,"b":2})", R"({"x":1,"y":2})"});
  StartRelay();
  AWAIT(Delivered() == 3);
  EXPECT_THAT(Column("rest"), ElementsAre(R"({"PRIVATE":[2]})", Json(), R"({"x":1,"y":2})"));
  StopRelay();
  EXPECT_TRUE(Printed("3 missing fields (NULL; the latest was b), 3 unknown fields"));
}

TEST_F(TypedRows, ColumnsComeFromTheTableAreCachedAndFollowItsChanges) {
  Source().insert({{"format", "'text'"},
                   {"field_delimiter", "';'"},
                   {"schema_refresh_seconds", "1"},
                   {"columns", "{ offset = true }"}});
  Put({"7;\"a;b\"\r\n"});
  Grant();
  StartRelay();
  AWAIT(Printed("columns are not known yet: table main.ingest.events does not exist"));
  Sql("CREATE TABLE main.ingest.events (z INT, `offset` BIGINT, a STRING)");
  AWAIT(Delivered() == 1);
  EXPECT_EQ(Rows()[0], Json::parse(R"({"z":7,"a":"a;b","offset":0})"));

  Sql("ALTER TABLE main.ingest.events ADD COLUMN day DATE");
  AWAIT(Counter("json_streams") == 2);
  Put({"8;c;1970-01-02"});
  AWAIT(Delivered() == 2);
  StopRelay();
  Emulator("workspace", {{"catalog_status", 503}});
  Put({"9;d;1970-01-03"});
  StartRelay();
  AWAIT(Delivered() == 3 && Printed("using those last seen"));
  EXPECT_THAT(Column("day"), ElementsAre(Json(), 1, 2));
}

TEST_F(TypedRows, ASourceMayNameAnotherWorkspace) {
  config_["targets.Other"] = config_["databricks"];
  config_["databricks"]["zerobus_endpoint"] = Quote(fmt::format("http://127.0.0.1:{}", FreePort()));
  AddHubSource("unreachable", "events", kTable);
  Source("unreachable")["consumer_group"] = "'second'";
  Source()["target"] = "'other'";
  Produce(8);
  StartRelay();
  AWAIT(Printed("zerobus for unreachable: waiting") && Delivered() == 8 && Pending() == 8);
}

TEST_F(TypedRows, TheViewCountsEachEventOnceAcrossGatewaysBoxesAndHubs) {
  const std::string table = "main.ingest.eventhub_events";
  Source()["table"] = Quote(table);
  const auto relay_until = [&](const char* log, int rows) {
    config_["wal"]["path"] = Quote(log);
    StartRelay();
    AWAIT(Delivered(table) == rows);
    StopRelay();
  };
  Produce(8);
  relay_until("first", 8);
  relay_until("replacement", 16);
  Source()["consumer_group"] = "'second-gateway'";
  relay_until("second", 24);
  Emulator("hubs/events", {{"create", 4}});
  Produce(8);  // under the same sequence numbers
  relay_until("after-recreation", 32);
  const std::string view = Slurp(InProject("sql/deduplicate.sql"));
  EXPECT_THAT(view, HasSubstr(Forebay({"sql", "telemetry", "--view"}).output));
  EXPECT_EQ(CountThroughView(Slurp(InProject("sql/create_eventhub_events.sql")), view), "16");
}

TEST_F(TypedRows, HttpRowsOfAClonedDiskAreToldApartAndItsBacklogIsNot) {
  UseHttpSource();
  Source().insert({{"format", "'text'"}, {"schema", "{ note = 'string' }"}});
  EXPECT_THAT(Forebay({"sql", "telemetry", "--view"}).errors, HasSubstr("identity = true"));
  Source()["columns"] = "{ identity = true }";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Post("before the copy");
  StopRelay();
  std::filesystem::copy(folder_ / "log", folder_ / "clone");
  Emulator("zerobus", {{"outage", false}});
  for (const char* log : {"'log'", "'clone'"}) {
    config_["wal"]["path"] = log;
    StartRelay();
    Post("the same text and number");
    AWAIT(Pending() == 0);
    StopRelay();
  }
  EXPECT_EQ(Delivered(), 4);
  EXPECT_EQ(CountThroughView(Forebay({"sql", "telemetry"}).output,
                             Forebay({"sql", "telemetry", "--view"}).output),
            "3");
}

}  // namespace
}  // namespace forebay::testing
