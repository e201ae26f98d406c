#include "base/text.h"

#include <nlohmann/json.hpp>
#include <random>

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
