// Tables that are stricter than the config, and what Zerobus says when it refuses.
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

class Tables : public Site {
 protected:
  // The source's schema is wider than these columns.
  void StartOn(const std::string& columns, const std::string& alteration = "") {
    Source()["schema"] = "{ n = 'bigint', note = 'string' }";
    Sql(fmt::format("CREATE TABLE {} ({}); {}", kTable, columns, alteration));
    StartRelay();
    Put({R"({"n":1})"});
    AWAIT(Delivered() == 1);
  }
  void Put(const Strings& bodies) {
    Emulator("hubs/events", {{"partition", 0}, {"bodies", bodies}});
  }
  Strings Reasons() {
    Strings reasons;
    for (const Json& letter : JsonLines(Forebay({"deadletter", "ls", "--json"}).output))
      reasons.push_back(letter["reason"]);
    return reasons;
  }
};

TEST_F(Tables, RowsThatTheTableWouldRefuseBecomeDeadLettersWithNoRoundTrip) {
  StartOn("n INT NOT NULL, note VARCHAR(20), other VARIANT");
  Put({R"({"n":3000000000})", R"({"note":"PRIVATE"})", R"({"n":2})"});
  AWAIT(Delivered() == 2 && Pending() == 0);
  EXPECT_THAT(Reasons(), ElementsAre("column n (INT in the table): it is out of the type's range",
                                     HasSubstr("column n: it is NOT NULL in the table")));
  EXPECT_EQ(Counter("refusals"), 0);
  EXPECT_EQ(Counter("json_streams"), 1);
}

TEST_F(Tables, NoRowIsRefusedByColumnsThatAreOutOfDate) {
  config_["databricks"]["max_retry_pause_ms"] = "10";
  Source()["poll_timeout_ms"] = "100";  // so the columns are stale before the row is in the log
  StartOn("n INT, note STRING");
  Sql("ALTER TABLE main.ingest.events ALTER COLUMN n TYPE BIGINT");
  Put({R"({"n":3000000000})", R"({"n":2})"});
  AWAIT(Delivered() == 3);
  EXPECT_THAT(Reasons(), IsEmpty());
}

TEST_F(Tables, AMissingColumnHoldsTheDataUntilItIsAdded) {
  StartOn("n BIGINT");
  Put({R"({"n":2,"note":"PRIVATE"})", R"({"n":3})"});
  AWAIT(Printed("blocked: held at sequence 1: the table lacks the column note"));
  EXPECT_EQ(Forebay({"status"}).status, 1);
  Sql("ALTER TABLE main.ingest.events ADD COLUMN note STRING");
  Emulator("zerobus", {{"rotate", true}});
  AWAIT(Delivered() == 3);
  EXPECT_THAT(Reasons(), IsEmpty());
}

TEST_F(Tables, ARescueColumnGetsWhatItCanCatch) {
  StartOn("n INT, rest VARIANT",
          "ALTER TABLE main.ingest.events ALTER COLUMN rest SET TAGS ('zerobus-rescue')");
  Put({R"({"n":3000000000})", R"({"n":2,"note":"x"})"});
  AWAIT(Delivered() == 3);
  EXPECT_EQ(Forebay({"check"}).status, 0);
}

TEST_F(Tables, RowsWaitForANewRescueTagToApply) {
  Emulator("workspace", {{"rescue_tag_delay_ms", 300'000}});
  StartOn("n INT, rest VARIANT",
          "ALTER TABLE main.ingest.events ALTER COLUMN rest SET TAGS ('zerobus-rescue')");
  Put({R"({"n":2,"note":"x"})", R"({"n":3})"});
  AWAIT(Printed("five minutes to heed a new zerobus-rescue tag") || !Reasons().empty());
  EXPECT_THAT(Reasons(), IsEmpty());
}

TEST_F(Tables, ARowThatWouldFillTheTaggedRescueColumnIsHeld) {
  Source()["rescue_column"] = "'rest'";
  StartOn("n BIGINT, note STRING, rest VARIANT",
          "ALTER TABLE main.ingest.events ALTER COLUMN rest SET TAGS ('zerobus-rescue')");
  Put({R"({"n":2,"other":1})", R"({"n":3})"});
  AWAIT(Printed("only Zerobus may fill it") || !Reasons().empty());
  const std::string fix =
      "ALTER TABLE main.ingest.events ALTER COLUMN `rest` UNSET TAGS ('zerobus-rescue');";
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr(fix));
  Sql(fix);
  Emulator("zerobus", {{"rotate", true}});
  AWAIT(Delivered() == 3);
  EXPECT_THAT(Reasons(), IsEmpty());
}

TEST_F(Tables, WithNoSchemaTheTaggedRescueColumnIsLeftToZerobus) {
  Source()["format"] = "'json'";
  Sql("CREATE TABLE main.ingest.events (n INT, rest VARIANT);"
      "ALTER TABLE main.ingest.events ALTER COLUMN rest SET TAGS ('zerobus-rescue')");
  StartRelay();
  Put({R"({"n":1,"rest":5})", R"({"n":2})"});
  AWAIT(Delivered() > 0 && Pending() == 0);
  EXPECT_EQ(Json(Rows()), Json::parse(R"([{"n":1},{"n":2}])"));
}

TEST_F(Tables, CheckWarnsOfCatalogCommits) {
  CreateTable();
  EXPECT_THAT(Forebay({"check"}).output, Not(HasSubstr("catalog commits")));
  Sql("ALTER TABLE main.ingest.events SET TBLPROPERTIES ('delta.feature.catalogManaged' = "
      "'supported')");
  const std::string output = Forebay({"check"}).output;
  EXPECT_THAT(output, HasSubstr("its properties name catalogManaged"));
  EXPECT_THAT(output, HasSubstr("error 1022"));
}

TEST_F(Tables, WithNoCatalogZerobusJudgesTheRows) {
  Emulator("workspace", {{"catalog_status", 503}});
  StartOn("n INT, note STRING");
  Put({R"({"n":3000000000})", R"({"n":2})"});
  AWAIT(Delivered() == 2 && Pending() == 0);
  EXPECT_THAT(Reasons(), ElementsAre(HasSubstr("Zerobus refused the row")));
  EXPECT_EQ(Json::parse(Forebay({"status", "--json"}).output)["sources"][0]["zerobus"]["state"],
            "waiting");
}

TEST_F(Tables, ARefusalIsRecognisedHoweverLongItsTextAndWhateverItsCode) {
  StartOn("n BIGINT, note STRING");
  std::size_t letters = 0;
  for (const Json& fault : {Json{{"refusal_bytes", 20'000}}, Json{{"refusal_bytes", 1'100'000}},
                            Json{{"refusal_bytes", 0}, {"refuse_row_status", 13}}}) {
    Emulator("zerobus", {{"refuse_containing", "PRIVATE"}});
    Emulator("zerobus", fault);
    Put({R"({"note":"PRIVATE"})", R"({"n":2})"});
    ++letters;
    AWAIT(Reasons().size() == letters) << fault;
  }
  EXPECT_EQ(Delivered(), 4);
}

TEST_F(Tables, BeforeAnyRowIsSentTheServersWordsAreShownWithoutSecrets) {
  CreateTable();
  Emulator("zerobus", {{"refuse_status", 13}, {"refuse_number", 1521}});
  StartRelay();
  AWAIT(Printed("blocked: Zerobus cannot write") &&
        Printed("Refused Bearer [removed]. Error Code: 1521"));
  Emulator("workspace", {{"secret_has_all_apis", false}});
  EXPECT_THAT(Forebay({"check"}).output, HasSubstr("Scopes 'all-apis' are not assigned"));
}

TEST_F(Tables, ALoginThatLakebaseRefusesShowsItsWords) {
  UseLakebase().Query("ALTER ROLE relay NOLOGIN");
  StartRelay();
  AWAIT(Printed("is not permitted to log in"));
}

TEST_F(Tables, CheckFailsOnNamesThatDifferOnlyInCase) {
  Sql("CREATE TABLE main.ingest.events (temp DOUBLE, at STRUCT<x: INT>)");
  CreateTable();
  for (const char* schema : {"{ Temp = 'double' }", "{ at = 'struct<X: int>' }"}) {
    Source()["schema"] = schema;
    const Outcome checked = Forebay({"check"});
    EXPECT_EQ(checked.status, 1);
    EXPECT_THAT(checked.output, HasSubstr("differ in letter case"));
  }
}

TEST_F(Tables, NestedTypesWorkAsProtobufAndTheirNotNullIsKeptByTheRelay) {
  Source()["record_type"] = "'protobuf'";
  Source()["schema"] =
      "{ a = 'array<struct<id: int not null>>', m = 'map<string, struct<s: struct<x: int>>>' }";
  StartRelay();
  Put({R"({"a":[{}]})", R"({"a":[{"id":1}],"m":{"k":{"s":{"x":2}}}})"});
  AWAIT(Delivered() == 1);
  EXPECT_EQ(Rows()[0]["m"]["k"]["s"]["x"], 2);
  AWAIT(Reasons().size() == 1);
}

}  // namespace
}  // namespace forebay::testing
