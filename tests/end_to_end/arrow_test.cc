// Arrow gives the table what JSON and protobuf give it.
#include <random>

#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Arrow : public Site {
 protected:
  // A source like the first one, with this record type and a table of its own.
  std::string AddTwin(const std::string& type) {
    std::string table = "main.ingest." + type;
    Keys twin = Source();
    twin["table"] = Quote(table);
    twin["record_type"] = Quote(type);
    twin["consumer_group"] = Quote(type);
    Source(type) = twin;
    CreateTable(type);
    return table;
  }
};

// Values for each column of kSchema, some of which are left out or null.
class RandomEvents {
 public:
  static constexpr const char* kSchema =
      "{ s = 'string', b = 'boolean', t = 'tinyint', h = 'smallint', i = 'int', l = 'bigint', "
      "f = 'float', d = 'double', m = 'decimal(20,2)', day = 'date', at = 'timestamp', "
      "local = 'timestamp_ntz', bin = 'binary', v = 'variant', "
      "a = 'array<struct<x: int, y: array<string>>>', by_id = 'map<int, struct<x: date>>', "
      "o = 'struct<p: map<string, double>, q: boolean>' }";

  Json Next() {
    Json event = {{"s", Text()},
                  {"b", Below(2) == 0},
                  {"t", Signed(7)},
                  {"h", Signed(15)},
                  {"i", Signed(31)},
                  {"l", Signed(62)},
                  {"f", static_cast<double>(Signed(12)) / 8},
                  {"d", static_cast<double>(Signed(40)) / 1000},
                  {"m", fmt::format("{}.{:02}", Signed(55), Below(100))},
                  {"day", Date()},
                  {"at", Date() + "T01:02:03.456789+02:00"},
                  {"local", Date() + " 23:59:59"},
                  {"bin", Base64(RandomBytes(Below(9), random_()))},
                  {"v", Anything(3)},
                  {"a", Json::array()},
                  {"by_id", Json::object()},
                  {"o", Thinned({{"p", {{Text(), 2.5}}}, {"q", true}})}};
    for (auto more = Below(4); more > 0; --more) {
      event["a"].push_back(Thinned({{"x", Signed(20)}, {"y", Strings(1 + Below(3), Text())}}));
      event["by_id"][std::to_string(Signed(10))] = Thinned({{"x", Date()}});
    }
    event = Thinned(event);
    // One event in ten has a bad value, which must leave no trace in the columns around it.
    if (Below(10) == 0) event["a"] = Json::parse(R"([{"x": 1, "y": ["p"]}, {"x": "bad"}])");
    return event;
  }

 private:
  std::uint64_t Below(std::uint64_t limit) { return random_() % limit; }
  std::int64_t Signed(int bits) {
    return static_cast<std::int64_t>(Below(std::uint64_t{2} << bits)) - (std::int64_t{1} << bits);
  }
  std::string Date() {
    return fmt::format("{}-{:02}-{:02}", 1900 + Below(200), 1 + Below(12), 1 + Below(28));
  }
  std::string Text() {
    return std::array{"", "é\"\\\n", "😀", "plain"}.at(Below(4)) + std::string(Below(80), 'x');
  }
  Json Thinned(Json object) {
    const Json whole = object;
    for (const auto& [key, value] : whole.items()) {
      if (Below(8) == 0) object[key] = nullptr;
      if (Below(8) == 0) object.erase(key);
    }
    return object;
  }
  Json Anything(int depth) {
    switch (Below(depth == 0 ? 4 : 6)) {
      case 0:
        return Text();
      case 1:
        return Signed(static_cast<int>(Below(62)));
      case 2:
        return static_cast<double>(Signed(20)) / 4;
      case 3:
        return Below(2) == 0;
      case 4:
        return Json::array({Anything(depth - 1), nullptr, Anything(depth - 1)});
      default:
        return {{"z", Anything(depth - 1)}, {Text(), Anything(depth - 1)}};
    }
  }

  std::mt19937_64 random_{
      7};  // NOLINT(cert-msc51-cpp,bugprone-random-generator-seed): so that a failure repeats
};

// A VARIANT has no order of members and no spelling of numbers.
Json Comparable(std::vector<Json> rows) {
  for (Json& row : rows) {
    if (row.contains("v")) row["v"] = Json::parse(row["v"].get<std::string>());
    row.erase("consumer_group");
    row.erase("ingested_at");
  }
  return rows;
}

TEST_F(Arrow, AllThreeRecordTypesGiveTheSameTableForRandomEvents) {
  Source()["schema"] = RandomEvents::kSchema;
  Source()["columns"] = "{ sequence_number = true }";
  const Strings tables = {AddTwin("protobuf"), AddTwin("arrow")};
  RandomEvents events;
  Strings bodies(600);
  std::ranges::generate(bodies, [&] { return events.Next().dump(); });
  Emulator("hubs/events", {{"partition", 0}, {"bodies", bodies}});
  const auto good = std::ranges::count_if(
      bodies, [](const std::string& body) { return CountOf(body, "\"bad\"") == 0; });
  StartRelay();
  AWAIT(Delivered() == good && Delivered(tables[0]) == good && Delivered(tables[1]) == good);
  EXPECT_EQ(Json::diff(Comparable(Rows()), Comparable(Rows(tables[1]))), Json::array());
  // Protobuf cannot tell an empty array or map from none.
  const Json rows = Comparable(Rows());
  for (const Json& change : Json::diff(rows, Comparable(Rows(tables[0])))) {
    const Json& value = rows[Json::json_pointer(change["path"])];
    EXPECT_TRUE(change["op"] == "remove" && value.empty()) << change;
  }
  EXPECT_EQ(Counter("arrow_streams", tables[1]), 1);
}

TEST_F(Arrow, RawRowsFollowTheTablesOwnOrderAndTakeFewerBytes) {
  Sql("CREATE TABLE main.ingest.arrow (extra INT, body STRING, sequence_number BIGINT, `offset` "
      "STRING)");
  Source()["columns"] =
      "{ identity = false, sequence_number = true, offset = true, consumer_group = false, "
      "content_type = false, "
      "partition_key = false, body_encoding = false, properties = false, system_properties = "
      "false, ingested_at = false }";
  const std::string table = AddTwin("arrow");
  Produce(500, 0, 1000);
  StartRelay();
  AWAIT(Delivered() == 500 && Delivered(table) == 500);
  EXPECT_EQ(Rows(table), Rows());
  EXPECT_LT(Counter("message_bytes", table), Counter("message_bytes") / 3);
}

TEST_F(Arrow, AcksInsideABatchAndRotationsRepeatNothing) {
  Source()["record_type"] = "'arrow'";
  StartRelay();
  Produce(40);
  AWAIT(Delivered() == 40);
  Emulator("zerobus", {{"ack_at_most_rows", 170}, {"grace_ms", 100}});
  for (int round = 0; round < 5; ++round) {
    Produce(200);
    AWAIT(Delivered() >= produced_);
  }
  ExpectAllDelivered();
  EXPECT_GT(Counter("arrow_streams"), 1);
}

TEST_F(Arrow, ARowThatZerobusRefusesBecomesADeadLetter) {
  Source()["record_type"] = "'arrow'";
  StartRelay();
  Emulator("zerobus", {{"refuse_containing", "PRIVATE"}});
  Emulator("hubs/events", {{"partition", 0}, {"bodies", {"a", "b", "PRIVATE", "c", "d"}}});
  AWAIT(Delivered() == 4 && Pending() == 0);
  EXPECT_THAT(Column("body"), ::testing::UnorderedElementsAre("a", "b", "c", "d"));
  EXPECT_EQ(JsonLines(Forebay({"deadletter", "ls", "--json"}).output).size(), 1);
}

}  // namespace
}  // namespace forebay::testing
