// The vendors' own clients judge the emulator, and through it the relay.
#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/vendor.h"

namespace forebay::testing {
namespace {

class Conformance : public Site {
 protected:
  Outcome Microsoft(const std::string& action, const std::string& setting) {
    return RunToEnd({"node", InProject("tests/conformance/event_hubs.js"), action}, "",
                    {"CONNECTION_STRING=" + settings_[setting],
                     "NODE_EXTRA_CA_CERTS=" + (folder_ / "certificate.pem")});
  }

  Outcome Databricks(const std::string& secret, const Json& rows) {
    return RunToEnd(
        {InProject("build/venv/bin/python"), InProject("tests/conformance/zerobus_sdk.py"),
         settings_["ZEROBUS_ENDPOINT"], settings_["DATABRICKS_WORKSPACE_URL"],
         settings_["DATABRICKS_CLIENT_ID"], secret, kTable},
        rows.dump());
  }
};

TEST_F(Conformance, MicrosoftsSdkSendsToAndReceivesFromTheEmulator) {
  REQUIRE_VENDOR_PACKAGE("node_modules/@azure/event-hubs");
  const Outcome sent = Microsoft("send", "FOREBAY_SEND_CONNECTION_STRING");
  ASSERT_EQ(sent.status, 0) << sent.errors;
  const Outcome received = Microsoft("receive", "EVENTHUB_CONNECTION_STRING");
  EXPECT_EQ(received.status, 0) << received.errors;
  const Outcome refused = Microsoft("be-refused", "EVENTHUB_CONNECTION_STRING");
  EXPECT_EQ(refused.status, 0) << refused.errors;
}

TEST_F(Conformance, DatabricksSdkRunsStatementsAndMovesFilesOnTheEmulator) {
  REQUIRE_VENDOR_PACKAGE("build/venv/installed.txt");
  const Outcome ran = RunToEnd(
      {InProject("build/venv/bin/python"), InProject("tests/conformance/databricks_sdk.py")}, "",
      {"DATABRICKS_HOST=" + settings_["DATABRICKS_WORKSPACE_URL"], "DATABRICKS_AUTH_TYPE=pat",
       "DATABRICKS_TOKEN=" + settings_["DATABRICKS_TOKEN"],
       "DATABRICKS_WAREHOUSE_ID=" + settings_["DATABRICKS_WAREHOUSE_ID"]});
  EXPECT_EQ(ran.status, 0) << ran.errors;
}

TEST_F(Conformance, MicrosoftsSdkDoesTheSameOverWebSockets) {
  REQUIRE_VENDOR_PACKAGE("node_modules/ws");
  StartEmulator({"--tls"});
  const std::string listener = settings_["EVENTHUB_WEBSOCKET_CONNECTION_STRING"];
  for (const std::string action : {"send", "receive", "be-refused"}) {
    const Outcome outcome =
        RunToEnd({"node", InProject("tests/conformance/event_hubs.js"), action}, "",
                 {"CONNECTION_STRING=" +
                      (action == "send" ? ReplaceAll(listener, "listen", "send") : listener),
                  "WEBSOCKET=1", "NODE_EXTRA_CA_CERTS=" + (folder_ / "certificate.pem")});
    ASSERT_EQ(outcome.status, 0) << action << outcome.errors;
  }
  EXPECT_GT(Emulator()["eventhubs"]["websockets"], 3);
}

TEST_F(Conformance, WhatMicrosoftsSdkSendsComesOutAsTheRightRows) {
  REQUIRE_VENDOR_PACKAGE("node_modules/@azure/event-hubs");
  ASSERT_EQ(Microsoft("send", "FOREBAY_SEND_CONNECTION_STRING").status, 0);
  StartRelay();
  AWAIT(Delivered() == 9);
  std::vector<Json> rows = Rows();
  const auto keyed =
      std::ranges::find_if(rows, [](const Json& row) { return row.contains("partition_key"); });
  ASSERT_NE(keyed, rows.end());
  EXPECT_EQ((*keyed)["partition_key"], "pump-7");
  rows.erase(keyed);

  Json bodies = Json::array();
  for (Json& row : rows) bodies.push_back({row["body_encoding"], row["body"]});
  EXPECT_EQ(bodies, Json::parse(R"([["utf8", "{\"reading\":21.5,\"site\":\"Malmö\"}"],
      ["base64", "AP/+"], ["utf8", ""], [null, null], ["json", "{\"a\":[1,true]}"],
      ["json", "[1,\"two\"]"], ["utf8", "\"text\""], ["utf8", "plain"]])"));
  const Json& first = rows[0];
  EXPECT_EQ(Json::parse(first["properties"].get<std::string>()), Json::parse(R"({"text": "é",
      "whole": 7, "real": 1.5, "flag": true, "big": 9007199254740993, "raw": {"base64": "AQI="},
      "when": "2026-01-02T03:04:05.678Z"})"));
  EXPECT_THAT(first["system_properties"].get<std::string>(), HasSubstr(R"("message_id":"m-1")"));
  EXPECT_EQ(first["content_type"], "application/json");
  EXPECT_EQ(first["namespace"], "127.0.0.1");
  EXPECT_EQ(first["event_hub_name"], "events");
  EXPECT_EQ(first["consumer_group"], "$Default");
  EXPECT_EQ(first["partition_id"], "1");
  EXPECT_EQ(first["offset"], "0");
  EXPECT_EQ(first["sequence_number"], 0);
  EXPECT_LE(first["enqueued_time"], first["ingested_at"]);
  EXPECT_NEAR(first["enqueued_time"].get<double>(), SystemClock().WallMicros(), 300e6);
}

TEST_F(Conformance, DatabricksSdkGetsATokenAndIngests) {
  REQUIRE_VENDOR_PACKAGE("build/venv/installed.txt");
  CreateTable();
  const std::string secret = settings_["DATABRICKS_CLIENT_SECRET"];
  Json rows = Json::array();
  for (int i = 0; i < 50; ++i) rows.push_back({{"sequence_number", i}, {"body", "é"}});
  Emulator("zerobus", {{"rotate_after_requests", 10}});
  const Outcome ingested = Databricks(secret, rows);
  ASSERT_EQ(ingested.status, 0) << ingested.errors;
  // The SDK may repeat the row that was in flight when a stream was rotated.
  std::vector<Json> stored = Rows();
  const auto delivered = std::ssize(stored);
  stored.erase(std::unique(stored.begin(), stored.end()), stored.end());
  EXPECT_EQ(Json(stored), rows);
  EXPECT_GT(Counter("json_streams"), 1);

  EXPECT_THAT(Databricks("wrong", rows).errors, HasSubstr("invalid_client"));
  EXPECT_THAT(Databricks(secret, Json::parse(R"([{"ip": 1}, {"ip": 2}])")).errors,
              HasSubstr("unrecognized field name 'ip'"));
  EXPECT_EQ(Delivered(), delivered);
}

TEST_F(Conformance, DatabricksSdkIngestsArrow) {
  REQUIRE_VENDOR_PACKAGE("build/venv/installed.txt");
  Sql("CREATE TABLE main.ingest.events (n BIGINT, s STRING, at TIMESTAMP, a ARRAY<INT>)");
  CreateTable();
  const Outcome ingested = RunToEnd(
      {InProject("build/venv/bin/python"), InProject("tests/conformance/zerobus_sdk_arrow.py"),
       settings_["ZEROBUS_ENDPOINT"], settings_["DATABRICKS_WORKSPACE_URL"],
       settings_["DATABRICKS_CLIENT_ID"], settings_["DATABRICKS_CLIENT_SECRET"], kTable});
  ASSERT_EQ(ingested.status, 0) << ingested.errors;
  EXPECT_THAT(Column("n"), ElementsAre(1, 2, 1, 2, 1, 2));
  EXPECT_EQ(Rows()[0]["at"], 1'000'000);
  EXPECT_EQ(Rows()[0]["a"], Json::parse("[1, 2]"));
  EXPECT_EQ(CountOf(Rows()[0]["s"], "é"), 200);
  EXPECT_EQ(Rows()[1], Json::parse(R"({"n": 2})"));
}

TEST_F(Conformance, PyarrowReadsTheRelaysBatches) {
  REQUIRE_VENDOR_PACKAGE("build/venv/installed.txt");
  const std::string port = std::to_string(FreePort());
  const Process server(
      {{InProject("build/venv/bin/python"), InProject("tests/conformance/pyarrow_server.py"), port},
       folder_ / "pyarrow.jsonl"});
  config_["databricks"]["zerobus_endpoint"] = Quote("http://127.0.0.1:" + port);
  Source()["record_type"] = "'arrow'";
  Source()["schema"] =
      "{ s = 'string', b = 'boolean', t = 'tinyint', h = 'smallint', i = 'int', l = 'bigint', "
      "f = 'float', d = 'double', m = 'decimal(20,2)', day = 'date', at = 'timestamp', local = "
      "'timestamp_ntz', "
      "bin = 'binary', v = 'variant', a = 'array<struct<x: int>>', by_id = 'map<int, string>' }";
  const std::string full =
      R"({"s":"é","b":true,"t":-128,"h":300,"i":-7,"l":9007199254740993,"f":0.5,"d":1e300,
      "m":-12.5,"day":"1969-12-31","at":"2026-01-02T04:04:05.5+01:00","local":"2026-01-02 03:04:05",
      "bin":"QQ==","v":true,"a":[{"x":1},{}],"by_id":{"7":"x"}})";
  Strings bodies(100, full);
  bodies[1] = R"({"i": 0})";
  Emulator("hubs/events", {{"partition", 0}, {"bodies", bodies}});
  StartRelay();
  AWAIT(CountOf(Slurp(folder_ / "pyarrow.jsonl"), "\n") >= 100 && Pending() == 0);
  std::vector<Json> rows = JsonLines(Slurp(folder_ / "pyarrow.jsonl"));
  EXPECT_EQ(rows[99],
            Json::parse(R"({"s":"é","b":true,"t":-128,"h":300,"i":-7,"l":9007199254740993,"f":0.5,
      "d":1e300,"m":"-12.50","day":"1969-12-31","at":"2026-01-02 03:04:05.500000+00:00",
      "local":"2026-01-02 03:04:05","bin":"b'A'","v":{"metadata":"b'\\x11\\x00\\x00'","value":"b'\\x04'"},
      "a":[{"x":1},{"x":null}],"by_id":[[7,"x"]]})"));
  EXPECT_EQ(std::count(rows[1].begin(), rows[1].end(), Json()), 15);
}

}  // namespace
}  // namespace forebay::testing
