#include "formats/influx/format.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/cutter.h"
#include "formats/reader.h"

namespace forebay::formats {
namespace {

constexpr std::size_t kMaxMembers = 10'000;

// A string field may hold line breaks. One that is never closed ends with its first line.
std::string_view TakePoint(std::string_view& rest, int& long_searches_left) {
  const std::string_view all = rest;
  const std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  if (line.find('"') == std::string_view::npos || Trim(line).starts_with('#')) return line;
  bool in_fields = false;
  bool in_string = false;
  std::size_t at = line.find_first_not_of(" \t");
  for (const std::size_t end = long_searches_left > 0 ? all.size() : line.size();
       at < end && (in_string || all[at] != '\n'); ++at) {
    if (all[at] == '\\') {
      ++at;
    } else if (all[at] == '"') {
      in_string = !in_string && in_fields && all[at - 1] == '=';
    } else {
      in_fields |= all[at] == ' ';
    }
  }
  long_searches_left -= in_string ? 1 : 0;
  if (in_string || at <= line.size()) return line;
  rest = all.substr(std::min(all.size(), at + 1));
  return all.substr(0, at);
}

// Reads one line into values, which last until the next.
class PointParser {
 public:
  Result<const Value*> Parse(std::string_view line) {
    line_ = rest_ = line;
    values_.assign(1, {Value::Kind::kObject});
    text_.Clear();
    text_.Reserve(line.size());  // so that earlier text stays where it is
    Add("measurement", Value::Kind::kString, TakeName(/*ends_at_equals=*/false));
    if (values_.back().text.empty()) return Mistake("a measurement");
    while (Take(',')) {
      ASSIGN_OR_RETURN(const std::string_view key, TakeKey());
      Add(key, Value::Kind::kString, TakeName(/*ends_at_equals=*/false));
    }
    if (!TakeSpaces()) return Mistake("a space, and then a field");
    do {
      ASSIGN_OR_RETURN(const std::string_view key, TakeKey());
      RETURN_IF_ERROR(Take('"') ? AddString(key) : AddBare(key));
    } while (Take(','));
    if (TakeSpaces()) {
      if (!ParseNumber(rest_) || !IsJsonNumber(rest_)) return Mistake("a time in whole digits");
      Add("time", Value::Kind::kNumber, std::exchange(rest_, {}), Value::Meaning::kNanos);
    }
    if (!rest_.empty()) return Mistake("a comma or a space");
    values_.front().inside = static_cast<std::uint32_t>(values_.size() - 1);
    return values_.data();
  }

  std::size_t bytes() const { return BytesOf(values_) + text_.size(); }

 private:
  Status Mistake(std::string_view expected) const {
    return Fail(Code::kInvalidArgument,
                "it is not line protocol: expected {} at column {}; check format", expected,
                line_.size() - rest_.size() + 1);
  }

  void Add(std::string_view key, Value::Kind kind, std::string_view text,
           Value::Meaning meaning = Value::Meaning::kNone) {
    Value& value = values_.emplace_back();
    value.kind = kind;
    value.meaning = meaning;
    value.text = text;
    value.key = key;
  }

  bool Take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool TakeSpaces() {
    const bool any = rest_.starts_with(' ');
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return any;
  }

  // Takes text up to a character that `ends` it. A backslash is dropped only before one of those
  // that it `escapes`.
  template <typename Ends>
  std::string_view TakeUpTo(const Ends& ends, std::string_view escapes) {
    std::size_t at = 0;
    while (at < rest_.size() && !ends(rest_[at]) && rest_[at] != '\\') ++at;
    std::string_view taken = rest_.substr(0, at);
    if (at < rest_.size() && rest_[at] == '\\') {
      const std::size_t start = text_.size();
      text_.Append(taken);
      for (; at < rest_.size() && !ends(rest_[at]); ++at) {
        const bool is_escape = rest_[at] == '\\' && at + 1 < rest_.size() &&
                               escapes.find(rest_[at + 1]) != std::string_view::npos;
        text_.Append(rest_[is_escape ? ++at : at]);
      }
      taken = text_.view().substr(start);
    }
    rest_.remove_prefix(at);
    return taken;
  }

  std::string_view TakeName(bool ends_at_equals) {
    return TakeUpTo([=](char c) { return c == ',' || c == ' ' || (c == '=' && ends_at_equals); },
                    ", =");
  }

  Result<std::string_view> TakeKey() {
    if (values_.size() > kMaxMembers)
      return Fail(Code::kInvalidArgument, "it has over {} tags and fields", kMaxMembers);
    const std::string_view key = TakeName(/*ends_at_equals=*/true);
    if (key.empty() || !Take('=')) return Mistake("KEY=VALUE");
    return key;
  }

  Status AddString(std::string_view key) {
    Add(key, Value::Kind::kString, TakeUpTo([](char c) { return c == '"'; }, "\"\\"));
    return Take('"') ? Ok() : Mistake("a closing quote");
  }

  Status AddBare(std::string_view key) {
    constexpr std::array<std::string_view, 5> kTrue = {"t", "T", "true", "True", "TRUE"};
    constexpr std::array<std::string_view, 5> kFalse = {"f", "F", "false", "False", "FALSE"};
    const std::string_view text(
        rest_.begin(), std::ranges::find_if(rest_, [](char c) { return c == ',' || c == ' '; }));
    const std::string_view digits = text.substr(0, text.size() - 1);
    if (IsJsonNumber(text)) {
      Add(key, Value::Kind::kNumber, text);
    } else if ((text.ends_with('i') && ParseNumber(digits)) ||
               (text.ends_with('u') && ParseNumber<std::uint64_t>(digits))) {
      Add(key, IsJsonNumber(digits) ? Value::Kind::kNumber : Value::Kind::kField, digits,
          Value::Meaning::kInteger);
    } else if (const bool truth = std::ranges::count(kTrue, text) > 0;
               truth || std::ranges::count(kFalse, text) > 0) {
      Add(key, Value::Kind::kBoolean, truth ? "true" : "false");
    } else if (IsNotFinite(text) || ParseNumber<double>(text)) {
      Add(key, Value::Kind::kField, text);  // such as "1." and ".5"
    } else {
      return Mistake("a number, a boolean or a string in quotes");
    }
    rest_.remove_prefix(text.size());
    return Ok();
  }

  std::string_view line_;
  std::string_view rest_;
  std::vector<Value> values_;
  Buffer text_;  // what had escapes, without them
};

class Points final : public Reader {
 public:
  Status Read(std::string_view body, const Hints& /*hints*/) override {
    Empty(lines_);
    ASSIGN_OR_RETURN(std::string_view rest, TrimmedText(body));
    // Looking for the end of a string that has none reads all the rest.
    for (int long_searches_left = 4; !rest.empty();) {
      const std::string_view line = Trim(TakePoint(rest, long_searches_left));
      if (line.empty() || line.starts_with('#')) continue;
      if (lines_.size() == kMaxValues)
        return Fail(Code::kInvalidArgument, "the body has over {} lines", kMaxValues);
      lines_.push_back(line);
    }
    return Ok();
  }

  Result<const Value*> Get(std::size_t document) override {
    if (!IsUtf8(lines_[document])) return NotUtf8();
    return parser_.Parse(lines_[document]);
  }

  std::size_t size() const override { return lines_.size(); }
  std::string_view TextOf(std::size_t document) const override { return lines_[document]; }
  bool is_one_document() const override { return lines_.size() == 1; }
  std::size_t values() const override { return 0; }
  std::size_t bytes() const override { return BytesOf(lines_) + parser_.bytes(); }

 private:
  std::vector<std::string_view> lines_;
  PointParser parser_;
};

Result<config::FormatOptions> RecognisePoints(const config::FormatOptions* configured,
                                              const std::vector<Sampled>& sample) {
  Points points;
  const bool has_lines = points.Read(sample.front().body, {}).ok() && points.size() > 0;
  const Value* first = has_lines ? points.Get(0).value_or(nullptr) : nullptr;
  // "a=1 b=2" would be a measurement named "a=1".
  const bool suits = first != nullptr && first->first_child()->text.find('=') == std::string::npos;
  if (suits || configured != nullptr) return config::FormatOptions();
  return OtherFormat();
}

std::vector<std::string_view> PointsOfFile(const config::FormatOptions& /*options*/,
                                           std::string_view file) {
  Points points;
  std::vector<std::string_view> events(points.Read(file, {}).ok() ? points.size() : 0);
  for (std::size_t i = 0; i < events.size(); ++i) events[i] = points.TextOf(i);
  return events;
}

// As formats::Measure. A string that is never closed must not take the next point with it.
std::optional<std::size_t> LengthOfPoint(std::string_view text, bool ended) {
  const std::size_t line = *LengthOfLine(text, ended);
  if (text.substr(0, line).find('"') == std::string_view::npos) return line;
  std::string_view rest = text;
  int long_searches_left = 1;
  const std::string_view point = TakePoint(rest, long_searches_left);
  if (long_searches_left == 0) return ended ? std::optional(line) : std::nullopt;
  const bool spans_lines = point.size() > line && PointParser().Parse(Trim(point)).ok();
  return spans_lines ? text.size() - rest.size() : line;
}

}  // namespace

config::Format InfluxFormat() {
  return {.name = "influx",
          .one_at_a_time = true,
          .make_reader = [](const config::FormatOptions& /*options*/,
                            const config::FieldNames& /*names*/) -> std::unique_ptr<Reader> {
            return std::make_unique<Points>();
          },
          .recognise = &RecognisePoints,
          .events_of_file = &PointsOfFile,
          .make_cutter = &MakeCutter<&LengthOfPoint>};
}

}  // namespace forebay::formats
