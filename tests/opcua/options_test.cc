// The config of an OPC UA source, and a tags_file as people save it.
#include "sources/opcua/options.h"

#include "base/text.h"
#include "sources/tags/tags_file.h"
#include "tests/support/config_text.h"

namespace forebay::testing {
namespace {

const std::string kPress = "type = 'opcua'\nendpoint = 'opc.tcp://plc'\n";

// Its tags, or its mistakes.
std::string TagsOfFile(const std::string& bytes) {
  const Scratch folder;
  const auto source = SourceWith(kPress + "tags_file = '" + folder.Write("tags.csv", bytes) + "'");
  if (!source.ok()) return Message(source.status());
  std::string text;
  for (const opcua::Tag& tag : *source->as<opcua::Options>().tags)
    text += fmt::format("{}|{}|{} ", tag.name, tag.node_text, Millis(tag.sampling_interval));
  return text;
}

TEST(TagsFile, EveryWayOfSavingItGivesTheSameTags) {
  const std::string clean = "tag,node,sampling_interval_ms\nGröße,nsu=urn:p;s=A,\nb,i=7,50\n";
  std::string utf16 = "\xFF\xFE";
  for (const char16_t unit : std::u16string(
           u"tag\tnode\tsampling_interval_ms\r\nGröße\tnsu=urn:p;s=A\t\r\nb\ti=7\t50\r\n"))
    utf16 += {static_cast<char>(unit), '\0'};
  const std::string with_titles =
      "sep=;\nPress 7;;\n;;\n Tag ;NODE;Sampling interval ms;Comment\n"
      "Größe;\"nsu=urn:p;s=A\";;\"a\nb\"\n;;\nb;i=7;50;\n";
  const std::string data_frame =
      ",name,node,sampling_interval_ms\n0,Größe,nsu=urn:p;s=A,\n1,b,i=7,50.0";
  const std::string two_joined =
      "node,tag,type,value,sampling_interval_ms,,\nnsu=urn:p;s=A,Größe,Float,1.5\n# spare,i=1\n"
      "node,tag,type,value,sampling_interval_ms\ni=7, b ,,,50,,\n\n";
  for (const std::string& saved :
       {clean, "\xEF\xBB\xBF" + ReplaceAll(clean, "\n", "\r\n"), ReplaceAll(clean, "\n", "\r"),
        utf16, with_titles, data_frame, two_joined})
    EXPECT_EQ(TagsOfFile(saved), "Größe|nsu=urn:p;s=A|1000 b|i=7|50 ") << Printable(saved);
}

TEST(TagsFile, WhatCouldBeMisreadIsRefusedWithItsCause) {
  for (const auto& [saved, cause] : std::vector<std::pair<std::string, std::string>>{
           {"tag;node\na;nsu=urn:p;s=A\n", "line 2: cell 3 is under no column"},
           {"tag,node,sampling_intervall_ms\na,i=1,5\n", "did you mean sampling_interval_ms"},
           {"tag,node\nGr\xF6\xDF,i=1\n", "save it as CSV UTF-8"},
           {"a,i=1\n", "it has no header"},
           {"tag,node\n", "it lists no tag"},
           {"tag,node\na,i=1\n\na,i=2\n", "line 4: an earlier tag has the same name"},
           {"tag,node\na,ns=2;s=A\n", "write nsu=URI"},
           {"tag,node,queue_size\na,i=1,\"1,000\"\n", "queue_size must be a whole number"},
           {"tag,node\n#spare,i=1\n", "line 2: it may be a comment or a tag"},
           {"PK\3\4", "it is a workbook"}})
    EXPECT_THAT(TagsOfFile(saved), HasSubstr(cause));
}

TEST(TagsFile, AServersTextStaysText) {
  EXPECT_EQ(tags::TagsFileLine({"=1+1", "-1.5", "a\x1b[2J", "s=\"x\";y"}),
            "'=1+1,-1.5,a\\x1b[2J,\"s=\"\"x\"\";y\"\n");
  EXPECT_EQ(TagsOfFile("tag,node\na,s=${PATH}\n"), "a|s=${PATH}|1000 ");
}

TEST(TagsFile, ANameMayBeginWithANumberSign) {
  EXPECT_EQ(TagsOfFile("tag,node\n#pumps\n#1 pump,i=1\n# 2 pump,i=2\n"), "#1 pump|i=1|1000 ");
}

TEST(OpcUaOptions, ADeadbandForAnUnknownTagIsAMistakeUnlessTheTagsAreInAFile) {
  const std::string keys = kPress + "tags.level = 'i=2'\n";
  for (const char* misspelt : {"on_change.deadband.levl = 1",
                               "routes.r = { table = 'a.b.r', on_change.deadband.Level = 1 }"}) {
    EXPECT_THAT(Message(SourceWith(keys + misspelt).status()),
                HasSubstr("not one of the tags; the nearest is level"));
  }
  const Scratch folder;
  const config::Source source =
      Must(SourceWith(keys + "tags_file = '" + folder.Write("tags.csv", "tag,node\nflow,i=1\n") +
                      "'\non_change.deadband = { level = 1, flow = 2, gone = 3, '*' = 4 }"));
  EXPECT_THAT(source.rows.reducing->on_change->unknown_tags, ::testing::ElementsAre("gone"));
}

TEST(OpcUaOptions, AColumnThatNothingFillsIsRefused) {
  const std::string keys =
      kPress + "tags.a = 'i=1'\nschema = { tag = 'string', level = 'double' }\n";
  EXPECT_THAT(Message(SourceWith(keys).status()), HasSubstr("nothing would fill the column level"));
  ASSERT_OK(SourceWith(keys + "fields = { level = '$.double_value' }").status());
}

TEST(OpcUaOptions, PlaintextOffLoopbackHasToBeAllowed) {
  const std::string tags = "tags.a = 'i=1'\nsecurity = 'none'\n";
  EXPECT_THAT(Message(SourceWith(kPress + tags).status()), HasSubstr("allow_plaintext"));
  ASSERT_OK(SourceWith(kPress + tags + "allow_plaintext = true").status());
  ASSERT_OK(SourceWith("type = 'opcua'\nendpoint = '127.0.0.1'\n" + tags).status());
}

}  // namespace
}  // namespace forebay::testing
