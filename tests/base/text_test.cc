#include "base/text.h"

#include <nlohmann/json.hpp>
#include <random>

#include "base/charset.h"
#include "base/crypto.h"
#include "base/json_text.h"
#include "base/length_prefix.h"
#include "base/redact.h"
#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

TEST(JsonText, TheVectorPathAgreesWithThePortableOneAndWithAParser) {
  std::mt19937 random(1);
  const std::vector<std::string> pieces = {"\"",   "\\", "a",    "plain text ", "é",
                                           "\x7f", "\n", {'\0'}, "\x1f"};
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    const std::size_t variety = 2 + random() % (pieces.size() - 1);
    for (auto count = random() % (round % 100 == 0 ? 5000 : 80); count > 0; --count) {
      text += pieces[random() % variety];
    }
    Buffer fast;
    Buffer portable;
    AppendJsonString(text, fast);
    AppendJsonStringPortable(text, portable);
    ASSERT_EQ(fast.view(), portable.view());
    ASSERT_EQ(nlohmann::json::parse(fast.view()), text);
  }
}

TEST(LengthPrefix, IsTheShortestVarintForEveryLength) {
  for (const std::size_t length : {0, 127, 128, 16383, 16384, 3'000'000}) {
    const std::string content = RandomBytes(length, length);
    Buffer written;
    const std::size_t at = BeginLengthPrefix(written);
    written.Append(content);
    EndLengthPrefix(written, at);
    Buffer expected;
    AppendVarint(length, expected);
    expected.Append(content);
    EXPECT_TRUE(written.view() == expected.view()) << length;
  }
}

TEST(Text, PrintableCannotDriveATerminal) {
  EXPECT_EQ(Printable("é\x1b[2J\xc2\x9b\xff\n"), "é\\x1b[2J\\xc2\\x9b\\xff\\x0a");
}

TEST(Text, SplitKeepsEmptyParts) {
  EXPECT_THAT(Split(",a,,b", ','), ElementsAre("", "a", "", "b"));
  EXPECT_THAT(Split({}, ','), ElementsAre(""));
}

TEST(Text, PercentEncodingLeavesOnlyWhatIsUnreserved) {
  const std::string text("aZ9-._~ +/ä\0", 13);
  EXPECT_EQ(PercentEncode(text), "aZ9-._~%20%2B%2F%C3%A4%00");
  EXPECT_EQ(PercentDecode(PercentEncode(text)), text);
  EXPECT_EQ(PercentEncode(std::string_view(text).substr(0, 0)), "");
}

TEST(Text, AContentTypesCharsetIsFoundAmongItsParameters) {
  for (const char* type :
       {"text/csv;charset=latin1", "text/csv;;charset=latin1", "a/b; action=urn:x; charset=latin1",
        "text/csv ; a=b; CharSet = \"Latin1\" ",
        "text/csv; a=\"x;charset=koi8-r\"; charset=latin1;"})
    EXPECT_EQ(DeclaredCharset(type), "latin1") << type;
  for (const char* type : {"", "text/csv", "text/csv;", "text/csv; charset=UTF-8", "a; charset=\""})
    EXPECT_EQ(DeclaredCharset(type), "") << type;
}

TEST(Text, AUuidHasItsUsualForm) {
  EXPECT_EQ(FormatUuid("0123456789abcde\xFF"), "30313233-3435-3637-3839-6162636465ff");
  EXPECT_THAT(RandomUuid(), ::testing::MatchesRegex(".{8}-.{4}-4.{3}-[89ab].{3}-.{12}"));
  EXPECT_NE(RandomUuid(), RandomUuid());
}

TEST(Redacted, RemovesSecretsAlsoInPartOrEscapedAndGivesOneShortLine) {
  const std::string secret = "abcd+efgh/ijkl=";
  EXPECT_EQ(
      Redacted("key abcd+efgh/ijkl=\n\tor abcd+efg... or abcd%2Befgh%2Fijkl%3D\x1b", {secret, ""}),
      "key [removed] or [removed]... or [removed]\\x1b");
  EXPECT_EQ(Redacted(std::string(497, '.') + secret, {secret}),
            std::string(497, '.') + "[removed]...");
}

}  // namespace
}  // namespace forebay::testing
