// The Modbus source against pymodbus.
#include <set>

#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/vendor.h"

namespace forebay::testing {
namespace {

class Modbus : public Site {
 protected:
  virtual std::string link() const { return "tcp"; }

  void SetUp() override {
    Site::SetUp();
    REQUIRE_VENDOR_PACKAGE("build/venv/bin/pyserial-ports");
    const bool serial = link() == "rtu";
    const std::string place = serial ? folder_ / "tty" : std::to_string(FreePort());
    // A pseudo-terminal has no parity.
    endpoint_ =
        serial ? "rtu://" + place + "?baud=115200&parity=none" : link() + "://127.0.0.1:" + place;
    device_.emplace(
        Launch{{InProject("build/venv/bin/python"), InProject("tests/conformance/modbus_device.py"),
                link(), place, folder_ / "mischief"},
               folder_ / "device.log"});
    AWAIT(CountOf(Slurp(folder_ / "device.log"), "ready") > 0 || !device_->running());
    ASSERT_TRUE(device_->running()) << Slurp(folder_ / "device.log");
    Source() = {{"type", "'modbus'"},
                {"endpoint", Quote(endpoint_)},
                {"poll_interval_ms", "100"},
                {"table", Quote(kTable)}};
  }

  void Tag(const std::string& name, const std::string& keys) {
    Source()["tags." + name] = "{ " + keys + " }";
  }
  // In the order of the table: each value as JSON, or the status of a bad row.
  Strings Readings(const std::string& tag, const std::string& table = kTable) {
    Strings readings;
    for (const Json& row : Rows(table)) {
      if (row["tag"] != tag) continue;
      std::string text = row["quality"] == "bad" ? "bad: " + row.value("status", "") : "";
      for (const char* column : {"long_value", "double_value", "boolean_value", "string_value"}) {
        if (row.contains(column) && !row[column].is_null()) text += row[column].dump();
      }
      readings.push_back(text);
    }
    return readings;
  }
  bool LastIs(const std::string& tag, const std::string& reading) {
    const Strings all = Readings(tag);
    return !all.empty() && all.back() == reading;
  }

  std::string endpoint_;
  std::optional<Process> device_;
};

class ModbusLink : public Modbus, public ::testing::WithParamInterface<const char*> {
 protected:
  std::string link() const override { return GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(Each, ModbusLink, ::testing::Values("tcp", "rtu+tcp", "rtu"));

TEST_P(ModbusLink, EveryTypeIsReadBesideARefusedAddressAndADeadUnit) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"volts", "holding = 0, type = 'float32'", "230.1"},
      {"celsius", "holding = 2, type = 'int16', scale = 0.1", "-12.3"},
      {"energy", "holding = 3, type = 'int64'", "9007199254740993"},
      {"model", "holding = 7, type = 'string', registers = 3", "\"PUMP-7\""},
      {"hertz", "holding = 10, type = 'float32', order = 'cdab'", "49.98"},
      {"alarm", "holding = 12, bit = 2", "true"},
      {"missing", "holding = 13, type = 'uint16'", "bad: exception 2: illegal data address"},
      {"total", "unit = 2, input = 0, type = 'uint64'", "\"18446744073709551615\""},
      {"running", "coil = 0", "true"},
      {"stopped", "coil = 1", "false"},
      {"door", "discrete = 9", "true"},
      {"gone", "unit = 9, coil = 0", "bad: no answer"}};
  for (const auto& [name, keys, reading] : cases) Tag(name, keys);
  StartRelay();
  for (const auto& tag : cases)
    AWAIT(LastIs(tag[0], tag[2])) << tag[0] << ::testing::PrintToString(Readings(tag[0]));
  AWAIT(Printed("unit 1 refuses the tag missing") && Printed("unit 9 of source telemetry"));
  EXPECT_NE(Forebay({"status"}).status, 0);
  StopRelay();
}

TEST_P(ModbusLink, LateCutAndCorruptAnswersGiveBadRowsAndNeverWrongOnes) {
  // Their answers all have one size.
  for (const int address : {100, 110, 120})
    Tag(fmt::format("t{}", address), fmt::format("holding = {}, type = 'uint32'", address));
  Source()["operation_timeout_ms"] = "200";
  StartRelay();
  const auto bad_rows = [&] { return std::ranges::count(Column("quality"), "bad"); };
  for (const char* mischief : {"late", "cut", "corrupt"}) {
    const auto before = bad_rows();
    folder_.Write("mischief", mischief);
    AWAIT(bad_rows() >= before + 4);
    folder_.Write("mischief", "");
    const std::int64_t rows = Delivered();
    AWAIT(Delivered() > rows + 9 && LastIs("t100", "1100") && LastIs("t110", "1110") &&
          LastIs("t120", "1120"));
  }
  StopRelay();
  for (const int address : {100, 110, 120}) {
    EXPECT_THAT(Readings(fmt::format("t{}", address)),
                ::testing::Each(::testing::AnyOf(std::to_string(1000 + address),
                                                 ::testing::StartsWith("bad: "))));
  }
}

TEST_P(ModbusLink, SourcesTakeTurnsOnOneLineAcrossAReloadAndCheckLeavesItAlone) {
  const std::string other_table = "main.ingest.other";
  Tag("mine", "holding = 100, type = 'uint32'");
  Source("other") = Source();
  Source("other").erase("tags.mine");
  Source("other")["tags.theirs"] = "{ holding = 110, type = 'uint32' }";
  Source("other")["table"] = Quote(other_table);
  CreateTable("other");
  StartRelay();
  AWAIT(Readings("mine").size() > 3 && Readings("theirs", other_table).size() > 3);
  Tag("added", "holding = 120, type = 'uint32'");
  ReloadRelay();
  AWAIT(Readings("added").size() > 3);
  EXPECT_THAT(Readings("mine"), ::testing::Each("1100"));
  EXPECT_THAT(Readings("theirs", other_table), ::testing::Each("1110"));
  EXPECT_EQ(CountOf(Slurp(folder_ / "device.log"), "accepted"), link() == "rtu" ? 0 : 1);
  EXPECT_THAT(Forebay({"check"}).output,
              HasSubstr(link() == "tcp" ? "mine = 1100" : "would disturb the running relay"));
  StopRelay();
}

TEST_P(ModbusLink, CheckShowsEachValueInEveryOrder) {
  Tag("hertz", "holding = 10, type = 'float32'");
  Tag("running", "coil = 0");
  CreateTable();
  const Outcome sound = Forebay({"check"});
  EXPECT_EQ(sound.status, 0) << sound.output;
  EXPECT_THAT(sound.output, ::testing::ContainsRegex("hertz = .*badc: .*cdab: 49.98, dcba: "));
  EXPECT_THAT(sound.output, HasSubstr("running = true"));
  ASSERT_EQ(Forebay({"support-bundle", folder_ / "bundle.json"}).status, 0);
  EXPECT_THAT(Slurp(folder_ / "bundle.json"),
              ::testing::AllOf(HasSubstr("hertz"), Not(HasSubstr("49.98"))));

  Tag("copied", "holding = 40101, type = 'uint32'");
  const Outcome refused = Forebay({"check"});
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.output, HasSubstr("it probably means holding = 100"));
  device_.reset();
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("Check the "));
}

class ModbusSerial : public Modbus {
 protected:
  std::string link() const override { return "rtu"; }
};

TEST_F(ModbusSerial, APortThatAnotherRelayHoldsIsLeftAlone) {
  Tag("running", "coil = 0");
  StartRelay();
  AWAIT(LastIs("running", "true"));
  config_["wal"]["path"] = "'another-log'";
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("another program is using the port"));
  StopRelay();
}

TEST_F(Modbus, AReloadChangesTagsWithNoLossAndAKillLeavesOne) {
  Source()["poll_interval_ms"] = "2000";
  Source()["tags_file"] = "'tags.csv'";
  folder_.Write("tags.csv", "tag,holding,type\nstays,100,uint32\nleaves,110,uint32\n");
  StartRelay();
  AWAIT(LastIs("leaves", "1110"));
  folder_.Write("tags.csv", "tag;holding;type;scale\nstays;100;uint32\ncomes;120;uint32;0,1\n");
  ReloadRelay();
  AWAIT(LastIs("comes", "112") || LastIs("comes", "112.0"));
  const std::size_t left = Readings("leaves").size();
  AWAIT(Readings("comes").size() > 1);
  EXPECT_EQ(Readings("leaves").size(), left);
  EXPECT_EQ(Readings("stays").size(), left + Readings("comes").size());
  EXPECT_THAT(Losses(), IsEmpty());

  KillRelay();
  const Instant later = Now() + 4s;
  AWAIT(Now() > later);
  StartRelay();
  AWAIT(Losses().size() == 1);
  EXPECT_THAT(Forebay({"wal", "ls"}).output, HasSubstr("because the source was not running"));
  StopRelay();
}

TEST_F(Modbus, ABacklogIsShownWithTheDeviceGoneAndTakesACorrectedOrder) {
  Tag("hertz", "holding = 10, type = 'float32'");
  StartRelay();
  ASSERT_EQ(Forebay({"pause"}).status, 0);
  AWAIT(Pending() > 3);
  StopRelay();
  device_.reset();
  EXPECT_THAT(Forebay({"wal", "cat", "telemetry"}).output, HasSubstr("hertz"));
  Tag("hertz", "holding = 10, type = 'float32', order = 'cdab'");
  EXPECT_THAT(Forebay({"wal", "cat", "telemetry", "--row"}).output, HasSubstr("49.98"));
  StartRelay();
  ASSERT_EQ(Forebay({"resume"}).status, 0);
  AWAIT(LastIs("hertz", "bad: no connection"));
  EXPECT_GE(std::ranges::count(Readings("hertz"), "49.98"), 3);
  AWAIT(Printed("no connection to 127.0.0.1"));
  StopRelay();
}

TEST_F(Modbus, RoutesConditionsAndDeadLettersWorkOnSingleReadings) {
  const std::string small_table = "main.ingest.small";
  Tag("volts", "holding = 0, type = 'float32'");
  Tag("celsius", "holding = 2, type = 'int16'");
  Tag("energy", "holding = 3, type = 'int64'");
  Tag("missing", "holding = 50, type = 'int16'");
  Source()["drop_when"] = "{ quality = 'bad' }";
  config_["sources.telemetry.routes.small"] = {
      {"table", Quote(small_table)},
      {"when", "{ tag = ['celsius', 'energy'] }"},
      {"schema", "{ tag = 'string', quality = 'string', long_value = 'int' }"}};
  StartRelay();
  AWAIT(LastIs("volts", "230.1") && Readings("celsius", small_table).size() > 1);
  AWAIT(CountOf(Forebay({"deadletter", "ls"}).output, "long_value") > 0);
  StopRelay();
  EXPECT_THAT(Readings("celsius", small_table), ::testing::Each("-123"));
  EXPECT_THAT(Readings("energy", small_table), IsEmpty());
  EXPECT_THAT(Readings("missing"), IsEmpty());
}

TEST_F(Modbus, InitWritesAConfigAndATagsFileToFillIn) {
  const Scratch site;
  const auto forebay = [&](Strings arguments) {
    arguments.insert(arguments.begin(), Program("forebay"));
    arguments.insert(arguments.end(), {"-c", site / "forebay.toml"});
    return RunToEnd(arguments);
  };
  const Outcome written =
      forebay({"init", "--type", "modbus", "--endpoint", endpoint_, "--workspace-url",
               settings_["DATABRICKS_WORKSPACE_URL"], "--zerobus-endpoint",
               settings_["ZEROBUS_ENDPOINT"], "--client-id", settings_["DATABRICKS_CLIENT_ID"],
               "--client-secret", settings_["DATABRICKS_CLIENT_SECRET"]});
  ASSERT_EQ(written.status, 0) << written.errors;
  EXPECT_THAT(written.output, HasSubstr("List the tags in"));
  const Outcome unfinished = forebay({"check", "--offline"});
  EXPECT_THAT(unfinished.output + unfinished.errors, HasSubstr("it lists no tag"));
  EXPECT_EQ(forebay({"check"}).status, 2);
  site.Write("tags.csv", ReplaceAll(Slurp(site / "tags.csv"), "# running", "running"));
  EXPECT_THAT(forebay({"check"}).output, HasSubstr("running = true"));
}

}  // namespace
}  // namespace forebay::testing
