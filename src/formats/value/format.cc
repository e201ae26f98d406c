#include "formats/value/format.h"

#include <algorithm>

#include "base/text.h"
#include "formats/cutter.h"
#include "formats/nested_json.h"
#include "formats/reader.h"

namespace forebay::formats {
namespace {

class WholeBody final : public Reader {
 public:
  Status Read(std::string_view body, const Hints& /*hints*/) override {
    ASSIGN_OR_RETURN(const std::string_view text, TrimmedText(body));
    if (!IsUtf8(text) || text.find('\0') != std::string_view::npos) return NotUtf8();
    value_ = Value::Field(Trim(text));
    return Ok();
  }

  std::size_t size() const override { return 1; }
  Result<const Value*> Get(std::size_t /*document*/) override { return &value_; }
  bool is_one_document() const override { return true; }
  std::size_t values() const override { return 1; }
  std::size_t bytes() const override { return 0; }

 private:
  Value value_;
};

// Any text is a value, so most of the sample has to be numbers, single words or JSON.
Result<config::FormatOptions> RecogniseValues(const config::FormatOptions* configured,
                                              const std::vector<Sampled>& sample) {
  constexpr std::size_t kLongestWord = 40;
  std::int64_t balance = 0;
  for (const Sampled& event : sample) {
    for (const std::string_view line : LinesOfFile({}, event.body)) {
      const std::string_view text = Trim(line);
      const bool is_word = text.size() <= kLongestWord && IsWord(text, "_-+.:");
      // Topics differ in what they carry, but in a file of JSON a sentence is a mistake.
      const int weight_of_json = event.topic.empty() ? 0 : 1;
      balance += HoldsJson(text) ? weight_of_json : (is_word ? 1 : -1);
    }
  }
  if (configured != nullptr || balance >= 0) return config::FormatOptions();
  return OtherFormat();
}

}  // namespace

config::Format ValueFormat() {
  return {.name = "value",
          .advice = R"(give the body a column, as in fields = { level = "$" })",
          .has_bare_values = true,
          .make_reader = [](const config::FormatOptions& /*options*/,
                            const config::FieldNames& /*names*/) -> std::unique_ptr<Reader> {
            return std::make_unique<WholeBody>();
          },
          .recognise = &RecogniseValues,
          .events_of_file = &LinesOfFile,
          .make_cutter = &MakeCutter<&LengthOfLine>};
}

}  // namespace forebay::formats
