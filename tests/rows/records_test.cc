// From a body to its records, and from those to rows and tables.
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "config/digests.h"
#include "formats/json_reader.h"
#include "sources/queue/event.h"
#include "tests/rows/rows_of.h"
#include "tests/support/process.h"

namespace forebay::testing {
namespace {

using Json = nlohmann::json;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

const std::string kA = "schema = { a = 'int' }\n";
const std::string k1 = R"({"a":1})";
const std::string k2 = R"({"a":2})";

TEST(Splitting, EveryWayToSendSeveralGivesTheSameRows) {
  using namespace std::string_literals;
  const Strings bodies = {R"([{"a":1},{"a":2}])"s,
                          k1 + k2,
                          k1 + " " + k2,
                          "\xEF\xBB\xBF\r\n" + k1 + "\r\n\r\n" + k2 + "\r\n",
                          k1 + '\0' + k2 + '\0' + '\0',
                          "{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n"s,
                          "[" + k1 + "]\n[" + k2 + "]",
                          R"("[{\"a\":1},{\"a\":2}]")"s,
                          R"("{\"a\":1}\n{\"a\":2}")"s,
                          R"(["{\"a\":1}","{\"a\":2}"])"s,
                          R"("{\"a\":1}" "\"{\\\"a\\\":2}\"")"s};
  for (const std::string& body : bodies) {
    EXPECT_THAT(RowsOf(kA, body), ElementsAre(k1, k2)) << body;
  }
  EXPECT_THAT(RowsOf(kA, "[]"), IsEmpty());
}

TEST(Splitting, ABrokenLineCostsOnlyItself) {
  for (const char* broken : {R"({"a":)", R"({"a":"PRIVATE)", R"({"a":1,})", "PRIVATE",
                             R"({"a":[1,2)", "}", "{\"a\":\"\xFF\"}"}) {
    EXPECT_THAT(RowsOf(kA, fmt::format("{}\n{}\n{}", k1, broken, k2)),
                ElementsAre(k1, Bad("not "), k2))
        << broken;
  }
  // The parts of a broken document are not documents.
  EXPECT_THAT(RowsOf(kA, "[\n" + k1 + ",\n" + k2), ElementsAre(Bad("not valid JSON")));
  EXPECT_THAT(RowsOf(kA, "{\"x\": [\n  " + k1 + "\n"), ElementsAre(Bad("not valid JSON")));
}

TEST(Splitting, NestedListsTakeValuesFromTheirOwnParents) {
  const std::string keys =
      R"(schema = { site = 'string', id = 'int', flow = 'double', all = 'array<int>' }
records = '$.data[*].readings[*]'
fields = { site = '$.site', id = '$.data[*].id', flow = "@['Flow Rate'][-1]", all = '@.parts[*].n' }
columns = { record_index = true })";
  EXPECT_THAT(
      RowsOf(
          keys,
          R"({"site":"s","data":[{"id":7,"readings":[{"Flow Rate":[0,1.5]},{"parts":[{"n":1},{},{"n":2}]}]},
    {"id":8,"readings":null},{"id":9},{"id":10,"readings":"[{\"Flow Rate\":[2]},{\"PRIVATE\":1}]"}]})"),
      ElementsAre(R"({"site":"s","id":7,"flow":1.5,"record_index":0})",
                  R"({"site":"s","id":7,"all":[1,2],"record_index":1})", Bad("`records`"),
                  R"({"site":"s","id":10,"flow":2,"record_index":3})", Bad("fills no column")));
}

TEST(Splitting, ARecordThatFillsNoColumnSaysWhichKeyWouldMendIt) {
  EXPECT_THAT(RowsOf(kA, R"({"PRIVATE":[{"a":1}]})"), ElementsAre(Bad("set `records`")));
  EXPECT_THAT(RowsOf(kA, R"({"PRIVATE":{"a":1}})"), ElementsAre(Bad("`fields`")));
  EXPECT_THAT(RowsOf(kA + "records = '$.r'", R"({"r":[{"a":1}]})"), ElementsAre(Bad("add [*]")));
  EXPECT_THAT(RowsOf(kA, R"({"a":null})"), ElementsAre("{}"));
  EXPECT_THAT(RowsOf(kA + "rescue_column = 'r'", R"([{"x":1},7])"),
              ElementsAre(R"({"r":"{\"x\":1}"})", R"({"r":"{\"@\":7}"})"));
  EXPECT_THAT(RowsOf(kA + "columns = { body = true }", R"([{"x": 1},{"a":2}])"),
              ElementsAre(R"({"body":"{\"x\":1}"})", R"({"a":2,"body":"{\"a\":2}"})"));
}

TEST(Splitting, IdentityColumnsNeedTheRecordIndex) {
  EXPECT_THAT(RowsOf(kA + "columns = { sequence_number = 'n' }", k1 + k2),
              ElementsAre(Bad("record_index"), Bad("record_index")));
  EXPECT_THAT(RowsOf(kA + "columns = { sequence_number = 'n' }", "[" + k1 + "]"),
              ElementsAre(R"({"a":1,"n":0})"));
}

TEST(Splitting, TextHasARecordForEachLineOutsideQuotes) {
  const std::string keys = "format = 'text'\nschema = { a = 'int', b = 'string' }\n";
  EXPECT_THAT(RowsOf(keys, "1,\"x\ny\"\r2,5\" pipe\n\n3,\"open\n4,\"z\"\n"),
              ElementsAre(R"({"a":1,"b":"x\ny"})", R"({"a":2,"b":"5\" pipe"})", Bad("not closed"),
                          R"({"a":4,"b":"z"})"));
  const std::string named = keys + "header = true\nfields = { b = \"@['B (m)']\" }\n";
  EXPECT_THAT(RowsOf(named, "B (m), A ,c\nx,1,\n,,\nB (m), A ,c\ny,2\n"),
              ElementsAre(R"({"a":1,"b":"x"})", Bad("its header 3")));
  EXPECT_THAT(RowsOf(named, "a,c\r\n"), IsEmpty());
  EXPECT_THAT(RowsOf(named, "1,PRIVATE"), ElementsAre(Bad("`header`")));
}

TEST(Splitting, ADecimalCommaIsNeverConfusedWithAThousandsMark) {
  const std::string keys =
      "format = 'text'\nfield_delimiter = ';'\ndecimal_mark = ','\nschema = { a = 'decimal(6,2)', "
      "b = 'string' }";
  EXPECT_THAT(RowsOf(keys, "-1,5;1,5\n1.234;x\n1.234,5;x"),
              ElementsAre(R"({"a":"-1.50","b":"1,5"})", Bad("decimal_mark"), Bad("decimal_mark")));
}

TEST(Splitting, BadValuesBecomeNullAndTheRescueColumnKeepsEverything) {
  const std::string keys =
      R"(schema = { a = 'int', n = 'int not null', l = 'array<struct<x: int>>', m = 'array<int>', f = 'int' }
fields = { f = '@.o.f' }
on_bad_value = 'null'
rescue_column = 'r')";
  const Strings rows = RowsOf(
      keys,
      R"({"a":"high","n":1,"l":[{"x":1,"y":2},{"x":"no","y":3}],"m":[1,"z"],"o":{"f":4,"g":5},"u":1,"u":2} {"n":"PRIVATE"})");
  ASSERT_THAT(rows, ElementsAre(::testing::_, Bad("column n")));
  Json row = Json::parse(rows[0]);
  row["r"] = Json::parse(row["r"].get<std::string>());
  EXPECT_EQ(row, Json::parse(R"({"n":1,"l":[{"x":1},{}],"f":4,
    "r":{"a":"high","l[0].y":2,"l[1].x":"no","l[1].y":3,"m":[1,"z"],"o.g":5,"u":1,"u#2":2}})"));
}

TEST(Splitting, BodiesAreUnzippedAndConvertedOnlyAsConfigured) {
  const std::string gzip = RunToEnd({"gzip"}, k1).output;
  EXPECT_THAT(RowsOf(kA + "body_compression = 'gzip'", gzip + RunToEnd({"gzip"}, k2).output),
              ElementsAre(k1, k2));
  EXPECT_THAT(RowsOf(kA, gzip), ElementsAre(Bad("body_compression")));
  EXPECT_THAT(RowsOf(kA + "body_compression = 'gzip'", k1), ElementsAre(Bad("body_compression")));
  EXPECT_THAT(RowsOf(kA + "body_compression = 'gzip'",
                     RunToEnd({"gzip"}, std::string(17 << 20, ' ')).output),
              ElementsAre(Bad("more than 16")));

  const std::string text = "schema = { a = 'string' }\n";
  const std::string latin1 = "{\"a\":\"\xFC\"}";
  EXPECT_THAT(RowsOf(text + "charset = 'declared'", latin1, "text/json; Charset=\"ISO-8859-1\""),
              ElementsAre(R"({"a":"ü"})"));
  EXPECT_THAT(RowsOf(text, latin1, "text/json; charset=iso-8859-1"),
              ElementsAre(Bad("set charset")));
  EXPECT_THAT(RowsOf(text + "charset = 'declared'", k1, "text/json; charset=PRIVATE"),
              ElementsAre(Bad("not known")));
}

TEST(Splitting, ConstantsFillNewColumnsOrThoseOfTheSchema) {
  EXPECT_THAT(RowsOf("format = 'text'\nschema = { line = 'int', a = 'int' }\nconstants = { line = "
                     "7, site = 'Lyon 2' }",
                     "1"),
              ElementsAre(R"({"a":1,"line":7,"site":"Lyon 2"})"));
}

TEST(Splitting, AnEventsRowsDoNotDependOnTheEventBefore) {
  const Strings bodies = {"",
                          "bad",
                          "\xFF\xFE",
                          k1,
                          k1 + "\n{\n" + k2,
                          "[]",
                          R"({"s":3,"r":[{"a":1},7]})",
                          R"({"r":"[{\"a\":2}]"})",
                          "a,b\n1,2",
                          "b\n\"[1]\""};
  for (const std::string keys :
       {"", "records = '$.r[*]'\nfields = { a = '$.s' }\nrescue_column = 'x'",
        "drop_when = { '$.a' = 2 }\ncolumns = { body = true }",
        "format = 'text'\nheader = true\nfields = { a = '@.b[0]' }"}) {
    const config::RowShape shape = Must(SourceWith(Join({kHttpKeys, kA, keys}, ""))).rows;
    const rows::RowPreview reused = Must(rows::PreviewRows(app::EventFormats(), shape, {}));
    for (const std::string& before : bodies) {
      for (const std::string& body : bodies) {
        RowsOf(reused, before);
        EXPECT_EQ(RowsOf(reused, body), RowsOf(shape, body)) << keys << "\n"
                                                             << before << "\n"
                                                             << body;
      }
    }
  }
}

// The rows of the source's own table, and then those of each route.
std::vector<Strings> Routed(const std::string& keys, const std::string& body) {
  const config::Source source = Must(SourceWith(kHttpKeys + keys));
  std::vector<Strings> tables;
  for (const config::Source* to : DestinationsOf(source))
    tables.push_back(RowsOf(to->rows, body, "text/x"));
  return tables;
}

TEST(Routing, ARecordGoesToEveryRouteThatMatchesOrElseToTheSourcesTable) {
  const std::string keys = kA + R"(drop_when = { a = 9, content_type = 'text/x' }
routes.one = { table = 'a.b.one', when = { '@.t' = ['x', 'y'] }, schema = { a = 'int' } }
routes.two = { table = 'a.b.two', when = { '$.t' = 'y', '$.on' = true }, schema = { a = 'int' } })";
  EXPECT_THAT(
      Routed(keys,
             R"({"a":1,"t":"x"}{"a":2,"t":"y","on":true}{"a":9.0,"t":"x"}{"a":3,"t":"X"}{"a")"),
      ElementsAre(ElementsAre(R"({"a":3})", Bad("not valid")), ElementsAre(k1, k2),
                  ElementsAre(k2)));
}

TEST(Routing, ARouteMaySplitItsDocumentsInItsOwnWay) {
  const std::string keys = kA + R"(records = '$.readings[*]'
routes.alarms = { table = 'a.b.c', when = { '$.type' = 'alarm' }, records = '$.alarms[*]', schema = { a = 'int' } }
routes.audit = { table = 'a.b.d', when = { '@.a' = 5 }, format = 'raw', columns = { identity = false, content_type = false, ingested_at = false, body = false } })";
  EXPECT_THAT(
      Routed(
          keys,
          R"({"type":"alarm","alarms":[{"a":1}]} {"readings":[{"a":3},{"a":5}]} {"type":"alarm","readings":[],"alarms":[{"a":2}]})"),
      ElementsAre(ElementsAre(R"({"a":3})"), ElementsAre(k1, k2),
                  ElementsAre(R"({"body_encoding":"utf8"})")));
}

TEST(Routing, NoEventIsLeftByEveryTableToAnother) {
  const std::string keys =
      "routes.r = { table = 'a.b.c', when = { content_type = 'text/x' }, format = 'text', header = "
      "true, schema = { a = 'int' } }";
  EXPECT_THAT(Routed(keys, "3"), ElementsAre(IsEmpty(), ElementsAre(Bad("`header`"))));

  const config::RowShape route = Must(SourceWith(kHttpKeys + keys)).routes.at(0).rows;
  int bad = 0;
  Must(rows::PreviewRows(app::EventFormats(), route, {}))(
      {"s", "a later kind"}, {},
      [&](std::size_t, const Result<std::string>& row) { bad += row.ok() ? 0 : 1; });
  EXPECT_EQ(bad, 1);
}

// Otherwise a route would not go back for the records that it passed under the old config.
TEST(Routing, EveryKeyThatCanSendARecordElsewhereChangesTheDigest) {
  const std::string queue =
      "type = 'queue'\nqueue_name = 'jobs'\nconnection_string = "
      "'UseDevelopmentStorage=true'\nroutes.r = { table = 'a.b.c', when = { '$.t' = 1 } }\n";
  const auto digest = [&](const std::string& keys) {
    return RoutingDigest(Must(SourceWith(queue + keys)).rows);
  };
  for (const char* keys :
       {"message_encoding = 'base64'", "drop_when = { '$.t' = 1 }", "charset = 'utf-16'",
        "body_compression = 'gzip'", "format = 'json'\nrecords = '$.a'"})
    EXPECT_NE(digest(keys), digest("")) << keys;
  EXPECT_EQ(digest(kA), digest(""));
}

// The expected text is what release 0.2.0 took its digests of.
TEST(Routing, DigestsAreThoseThatRelease2Stored) {
  const std::string hub =
      "type = 'eventhubs'\nconnection_string = "
      "'Endpoint=sb://n/;SharedAccessSignature=s;EntityPath=h'\n";
  const std::string queue =
      "type = 'queue'\nqueue_name = 'jobs'\nconnection_string = 'UseDevelopmentStorage=true'\n";
  const std::string mqtt = "type = 'mqtt'\nbroker = 'mqtt://b'\ntopics = ['#']\n";
  const std::vector<std::pair<std::string, std::string>> splittings = {
      {hub, "0\n0\n0\n\n,\nfalse\n"},
      {hub + "format = 'json'\nrecords = '$.a[*]'\nbody_compression = 'zstd'",
       "0\n1\n3\n\n,\nfalse\n$.a[*]"},
      {queue + "format = 'text'\nheader = true\nfield_delimiter = ';'\ncharset = 'latin1'\n"
               "message_encoding = 'base64'\nbody_compression = 'deflate'",
       "1\n2\n2\nlatin1\n;\ntrue\n"},
      {mqtt + "format = 'sparkplug'\nbody_compression = 'gzip'", "0\n3\n1\n\n,\nfalse\n"}};
  for (const auto& [keys, text] : splittings)
    EXPECT_EQ(SplittingDigest(Must(SourceWith(keys)).rows), Digest(text)) << keys;

  const std::vector<std::array<std::string, 3>> subjects = {
      {hub, "namespace", "0 "},
      {hub, "event_hub_name", "1 "},
      {hub, "consumer_group", "2 "},
      {hub, "partition_id", "3 "},
      {hub, "offset", "4 "},
      {hub, "sequence_number", "5 "},
      {hub, "enqueued_time", "6 "},
      {queue, "insertion_time", "6 "},
      {hub, "partition_key", "7 "},
      {mqtt, "content_type", "8 "},
      {hub, "body", "9 "},
      {hub, "body_encoding", "10 "},
      {mqtt, "properties", "11 "},
      {hub, "system_properties", "12 "},
      {hub, "ingested_at", "13 "},
      {queue, "message_id", "14 "},
      {queue, "expiration_time", "15 "},
      {queue, "dequeue_count", "16 "},
      {kHttpKeys, "run_id", "17 "},
      {hub, "property.offset", "18 offset"},
      {mqtt, "property.p", "18 p"},
      {hub, "annotation.a", "19 a"},
      {hub, "x-y", "20 x-y"},
      {mqtt, "topic.2", "23 topic.2"},
      {kHttpKeys, "header.X-Site", "23 header.x-site"}};
  for (const auto& [keys, column, text] : subjects) {
    const bool is_time = column.ends_with("_time") || column == "ingested_at";
    const std::string route =
        fmt::format("routes.r = {{ table = 'a.b.c', when = {{ '{}' = {} }} }}", column,
                    is_time ? "'1970-01-01T00:00Z'" : "5");
    const char* value = is_time ? "\nfalse\n1970-01-01T00:00Z typed 0" : "\ntrue\n5";
    EXPECT_EQ(RoutingDigest(Must(SourceWith(keys + route)).rows),
              Digest(fmt::format("r 0 {} 0", Digest(text + value))))
        << column;
  }
}

TEST(Splitting, TheLimitOnValuesIsExactAndCommasInStringsDoNotCount) {
  const auto array_of = [](std::size_t items, std::string_view last) {
    std::string text = "[";
    for (std::size_t i = 1; i < items; ++i) text += "0,";
    return text.append(last).append("]");
  };
  formats::JsonReader reader;
  EXPECT_EQ(reader.Read(array_of(formats::kMaxValues - 1, R"("\",,[{")")).status(), Ok());
  EXPECT_EQ(reader.Read(array_of(formats::kMaxValues - 1, "[ ]")).status(), Ok());
  EXPECT_EQ(reader.Read(array_of(formats::kMaxValues - 1, "[0]")).status().code(),
            Code::kOutOfRange);
  EXPECT_EQ(reader.bytes(), 0);
}

TEST(Splitting, ABodyThatCannotBeReadNamesTheKindsOwnEncodingKey) {
  const config::Source source = Must(SourceWith(
      "type = 'queue'\nqueue_name = 'jobs'\nconnection_string = 'UseDevelopmentStorage=true'\n" +
      kA));
  const std::string event = queue::Encode(queue::QueueEvent{.text = Base64(k1)});
  Status failure;
  Must(rows::PreviewRows(app::EventFormats(), source.rows, {}))(
      {"s", "queue"}, {0, event},
      [&](std::size_t, const Result<std::string>& row) { failure = row.status(); });
  EXPECT_THAT(Message(failure), HasSubstr("message_encoding"));
}

TEST(Routing, ARawEventIsDroppedOnlyIfAllOfItsRecordsAre) {
  const std::string keys = "drop_when = { '$.a' = 1 }";
  EXPECT_THAT(RowsOf(keys, k1 + k1), IsEmpty());
  EXPECT_THAT(RowsOf(keys, k1 + k2), ::testing::SizeIs(1));
  EXPECT_THAT(RowsOf(keys, "not JSON"), ::testing::SizeIs(1));
}

TEST(NestedJson, JsonInStringsPastTheLimitOnValuesIsABadRecordAndNoNull) {
  const std::string list =
      "[" + Join(std::vector<std::string>(formats::kMaxValues / 2, "7"), ",") + "]";
  const std::string record = fmt::format(R"({{"s":"{}"}})", list);
  EXPECT_THAT(
      RowsOf("schema = { n = 'int' }\nfields = { n = '@.s[0]' }", Join(Strings(3, record), "\n")),
      ::testing::ElementsAre(R"({"n":7})", R"({"n":7})", Bad("over 1000000 values")));
}

TEST(ParallelArrays, TheirCostGrowsNoFasterThanTheirLength) {
  // With a search from the start for each record, this would take hours.
  constexpr int kLength = 400'000;
  const std::string list = "[" + Join(Strings(kLength - 1, "1"), ",") + ",2]";
  const Strings rows =
      RowsOf("records = '$.a[*]'\nschema = { b = 'int' }\nfields = { b = '$.b[#]' }\n",
             fmt::format(R"({{"a":{0},"b":{0}}})", list));
  ASSERT_EQ(rows.size(), kLength);
  EXPECT_EQ(rows.back(), R"({"b":2})");
}

}  // namespace
}  // namespace forebay::testing
