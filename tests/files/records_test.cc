// How a file becomes events and rows, in each format and however it was saved.
#include "tests/files/fixture.h"

namespace forebay::files {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace): for NULs

class FilesRecords : public ::testing::Test, public FilesRig {};

const std::string kSchema = "schema = { id = 'string', level = 'double' }\n";

std::string Wide(const std::string& ascii, bool big_endian = false) {
  std::string wide;
  for (const char c : ascii) wide += big_endian ? "\0"s + c : c + "\0"s;
  return wide;
}

struct Saved {
  std::string name;
  std::string keys;
  std::string bytes;
  Strings rows = {"a 1.5", "b 2"};
};

std::vector<Saved> WaysToSave() {
  const std::string plain = "id,level\na,1.5\nb,2\n";
  const std::string text = "format = 'text'\n" + kSchema;
  const std::string xml = "format = 'xml'\n" + kSchema;
  return {
      {"plain", kCsv, plain},
      {"BOM and CRLF", kCsv, "\xEF\xBB\xBFID,Level\r\na,1.5\r\n\r\n,\r\nb,2\r\n"},
      {"CR", kCsv, "id,level\ra,1.5\rb,2\r"},
      {"UTF-16", kCsv, "\xFF\xFE" + Wide("id,level\r\na,1.5\r\nb,2\r\n")},
      {"UTF-16 with a line feed's byte in a letter",
       kCsv + "charset = 'windows-1252'",
       "\xFE\xFF" + Wide("id,level\n", true) + "\x01\x0A" + Wide(",1\n", true),
       {"\xC4\x8A 1"}},
      {"UTF-16 with no mark", kCsv + "charset = 'utf-16le'", Wide(plain)},
      {"Windows",
       kCsv + "charset = 'windows-1252'",
       "id,level\n\xE4,1\n\x81,2\nb,3\n",
       {"\xC3\xA4 1", "!the body is not valid in the configured charset", "b 3"}},
      {"titles", kCsv, "Tank farm\n\nExported,2026-03-18\n" + plain},
      {"units and comments",
       kCsv + "skip_lines = 1\nskip_lines_after_header = 1\ncomment_prefix = '#'",
       "id,level\n# \"\nlevel,id\nm,-\n1.5,a\n# it's \"\n2,b\n"},
      {"joined", kCsv, "id,level\na,1.5\n\xEF\xBB\xBFlevel,id\n2,b\n"},
      {"quotes",
       kCsv + "field_delimiter = ';'",
       "id;level\n\"a\n\"\";\n\";1\n5\" pipe;2\n",
       {"a\n\";\n 1", "5\" pipe 2"}},
      {"a bad line",
       kCsv,
       "id,level\na,1.5\nx\n\"y\"z,1\nb,2\n",
       {"a 1.5", "!it has 1 field, and its header 2",
        "!the body: there is text after a closing quote", "b 2"}},
      {"no header", text + "skip_lines = 2", "Tank farm\n\na,1.5\nb,2\n"},
      {"JSON", kSchema, "{\"id\":\"a\",\"level\":1.5}\n{\n \"id\": \"b\",\n \"level\": 2\n}\n"},
      {"a JSON array", kSchema,
       "[\n{\"id\":\"a\",\"level\":1.5},\n{\"id\":\"b\",\"level\":2}\n]\n"},
      {"XML", xml,
       "<?xml version='1.0'?>\n<t id='a'>\n<!-- </t> -->\n<level>1.5</level>\n</t>\n<t id='b' "
       "level='2'/>\n"},
      {"JSON with no last line break", kSchema,
       "{\"id\":\"a\",\"level\":1.5}\n[\n{\"id\":\"b\",\"level\":2}\n]"},
      {"XML with no last line break", xml,
       "\xFF\xFE" + Wide("<t id='a' level='1.5'/>\n<t id='b'>\n<level>2</level></t>")},
      {"XML with comments", xml,
       "<t id='a' level='1.5'/>\n<!-- a\nb -->\n<t id='b' level='2'/>\n<!-- end -->\n"},
      {"Influx",
       "format = 'influx'\n" + kSchema,
       "t id=\"a\n\",level=1.5\nt,id=b level=2\n",
       {"a\n 1.5", "b 2"}},
      {"values",
       "format = 'value'\nschema = { level = 'double' }",
       "1.5\n2\n",
       {"null 1.5", "null 2"}},
  };
}

TEST(FilesAsSaved, GiveTheSameRowsWholeZippedOrAByteAtATimeWithKills) {
  for (const Saved& saved : WaysToSave()) {
    SCOPED_TRACE(saved.name);
    FilesRig whole;
    whole.Append("plain", saved.bytes);
    whole.Append("zipped", saved.bytes);
    whole.Zip("zipped");
    whole.Start("*", kWhole + saved.keys);
    whole.RunFor(15s);
    Strings twice = saved.rows;
    twice.insert(twice.end(), saved.rows.begin(), saved.rows.end());
    EXPECT_THAT(whole.Levels(), ::testing::UnorderedElementsAreArray(twice));

    FilesRig growing;
    growing.Start("f", saved.keys);
    for (const char byte : saved.bytes) {
      growing.Append("f", {byte});
      growing.Restart();
      growing.RunFor(1s);
    }
    EXPECT_EQ(growing.Levels(), saved.rows);
    EXPECT_THAT(growing.Losses(), IsEmpty());
  }
}

TEST_F(FilesRecords, ABrokenDocumentIsOneBadRecord) {
  const std::string good = R"({"id":"a","level":1})"
                           "\n";
  Append("f", "{\"id\":\"x\n" + good + "{\"id\":[1,\n" + good + good + "words {\n" + good);
  Start("f", kSchema);
  RunFor();
  const auto bad = ::testing::StartsWith("!");
  EXPECT_THAT(Levels(), ElementsAre(bad, "a 1", bad, "a 1", "a 1", bad, "a 1"));
}

// A search to the end of the file for each line would take hours.
TEST(FilesUnclosed, ManyDocumentsAreCutInOnePass) {
  constexpr int kLines = 300'000;
  for (const auto& [format, open, good] :
       std::vector<std::array<std::string, 3>>{{"json", "{\"a\":1,\n", "{\n\"a\":1\n}\n"},
                                               {"xml", "<r a='1'>\n", "<r>\n<a/>\n</r>\n"}}) {
    FilesRig rig;
    std::string bytes;
    for (int i = 0; i < kLines; ++i) bytes += open;
    rig.Append("f", bytes + good);
    rig.Start("f", kWhole + fmt::format("format = '{}'\n{}", format, kSchema));
    rig.RunFor(15s);
    const storage::Lane lane = rig.context().log.StagedLanes("s").at(0);
    EXPECT_EQ(lane.durable.sequence - storage::kBeforeFirst, kLines + 1);
  }
}

TEST_F(FilesRecords, ALastLineThatLacksItsBreakIsReportedAfterAMinute) {
  Append("f", "id,level\na,1");
  Start("f", kCsv);
  RunFor(30s);
  EXPECT_EQ(Trouble(), "");
  RunFor(1min);
  EXPECT_THAT(Trouble(), ::testing::AllOf(HasSubstr("no line break"), HasSubstr("\"whole\"")));
  Append("f", "2\n");
  RunFor();
  EXPECT_THAT(Levels(), ElementsAre("a 12"));
  EXPECT_EQ(Trouble(), "");
}

TEST_F(FilesRecords, LineNumbersCountEveryLineOfTheFile) {
  Append("f", "Title\r\nid,level\r\n\r\n\"a\r\n\",1\r");
  Start("f", kCsv + "columns = { line_number = true }");
  RunFor();
  Append("f", "\nb,2\r\n");
  RunFor();
  EXPECT_THAT(Rows({"line_number", "level"}), ElementsAre("4 1", "6 2"));
}

TEST_F(FilesRecords, AnOpenQuoteWaitsAndIsReportedUntilItIsPlainlyAStrayOne) {
  Append("f", "id,level\n\"a\n");
  Start("f", kCsv);
  RunFor(10min);
  EXPECT_THAT(Levels(), IsEmpty());
  EXPECT_THAT(Trouble(), HasSubstr("from 2 on wait for a closing quote"));
  Append("f", "\",1\n\"stray,2\n");
  for (const char* line : {"b,3\n", "c,4\n", "d,5\n", "e,6\n"}) {
    RunFor(30s);
    Append("f", line);
  }
  RunFor();
  EXPECT_THAT(Levels(),
              ElementsAre("a\n 1", HasSubstr("a quote is not closed"), "b 3", "c 4", "d 5", "e 6"));
  EXPECT_EQ(Trouble(), "");
}

TEST_F(FilesRecords, ALineOfValuesInPlaceOfTheHeaderDoesNotVanish) {
  Append("f", "a,1\nb,2\nid,level\nc,3\n");
  Append("g", "x,1\ny,2\n");
  Start("*", kWhole + kCsv);
  RunFor(15s);
  const auto bad = ::testing::StartsWith("!");
  EXPECT_THAT(Levels(), UnorderedElementsAre(bad, bad, "c 3", bad, bad));
}

TEST_F(FilesRecords, AConfigThatLearnsOfTheHeaderAppliesToTheBacklogAndToWhatFollows) {
  Append("f", "level;id\n1;a\n");
  Start("f");
  RunFor();
  EXPECT_THAT(Rows(), ElementsAre("level;id", "1;a"));
  Append("f", "id;level\nb;2\n");
  RunFor();
  Append("f", "c;3\n");
  Start("f", kCsv + "field_delimiter = ';'");
  RunFor();
  EXPECT_EQ(Levels().front(), "a 1");
  EXPECT_EQ(Levels().back(), "c 3");
}

TEST_F(FilesRecords, AnotherDelimiterGivesBadRecordsAtOnceWhichTheRightOneMends) {
  Append("f", "id;level\na;1\n");
  Start("f", kCsv);
  RunFor();
  EXPECT_THAT(Levels(), ::testing::AllOf(::testing::SizeIs(2),
                                         ::testing::Each(HasSubstr("check field_delimiter"))));
  Start("f", kCsv + "field_delimiter = ';'");
  EXPECT_THAT(Levels(), ElementsAre("a 1"));
}

TEST_F(FilesRecords, NulsAreReadAgainLaterAndAHoleIsPassedOver) {
  Append("f", "a\n\0\0\0\0c\n"s);
  Start("f");
  RunFor(1s);
  Rewrite("f", "a\nbbb\nc\n" + std::string(1 << 20, '\0'));
  RunFor(1min);
  EXPECT_THAT(Rows(), ElementsAre("a", "bbb", "c"));
  Append("f", "d\n");
  RunFor(10s);
  EXPECT_THAT(Rows({"line_number", "body"}), ElementsAre("1 a", "2 bbb", "3 c", "4 d"));
  EXPECT_THAT(Losses(), IsEmpty());
}

TEST_F(FilesRecords, ALineThatIsTooLongIsALossWhenTailing) {
  Append("f", "a\n" + std::string(kMaxRecordBytes + 10, 'x') + "\nb\n");
  Start("f");
  RunFor();
  EXPECT_THAT(Rows({"line_number", "body"}), ElementsAre("1 a", "3 b"));
  EXPECT_THAT(Losses(), ElementsAre(HasSubstr("line 2 of")));
}

TEST_F(FilesRecords, WhatCannotBeReadIsNamedAndStaysWhileTheRestIsRead) {
  for (const auto& [bytes, why] : std::vector<std::pair<std::string, std::string>>{
           {Wide("id,level\n"), "set charset = \"utf-16le\""},
           {"PK\x03\x04zip\n", "an archive or a workbook"},
           {"\x1F\x8B\x08 cut", "damaged or cut short"},
           {std::string(kMaxRecordBytes + 1, 'x'), "the record at line 1 is over 16"}}) {
    Rewrite("bad\x1b", bytes);
    Append("good", "id,level\na,1\n");
    Start("*", kWhole + kCsv + "after_read = 'delete'");
    RunFor(20s);
    EXPECT_THAT(Trouble(), ::testing::AllOf(HasSubstr(why), HasSubstr("bad\\x1")));
    EXPECT_TRUE(fs::exists(In("bad\x1b")));
    EXPECT_FALSE(fs::exists(In("good")));
  }
  EXPECT_EQ(Levels(), Strings(4, "a 1"));
}

}  // namespace
}  // namespace forebay::files
