// The part of time_text.h that is about lengths of time.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/time_text.h"

namespace forebay {
namespace {

struct Unit {
  std::string_view names;
  double seconds;
};

constexpr std::array<Unit, 5> kUnits = {{{"s sec secs second seconds", 1},
                                         {"m min mins minute minutes", 60},
                                         {"h hr hrs hour hours", 3600},
                                         {"d day days", 86'400},
                                         {"w week weeks", 604'800}}};
constexpr double kLongestSeconds = 100 * 366 * 86'400.0;

// Takes the leading characters that are among `wanted`, and the space after them.
std::string_view TakeRun(std::string_view& text, std::string_view wanted) {
  const std::string_view run = text.substr(0, text.find_first_not_of(wanted));
  text = Trim(text.substr(run.size()));
  return run;
}

}  // namespace

std::optional<std::int64_t> ParseSpan(std::string_view text) {
  const std::string lower = Lower(Trim(text));
  if (lower == "0") return 0;
  std::string_view first = Trim(text);
  TakeRun(first, "0123456789.");
  if (first.substr(0, first.find_first_of("0123456789. ")) == "M") return std::nullopt;
  double seconds = 0;
  std::string_view rest = lower;
  do {
    const auto amount = ParseNumber<double>(TakeRun(rest, "0123456789."));
    const std::string_view name = TakeRun(rest, "abcdefghijklmnopqrstuvwxyz");
    const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& known) {
      return std::ranges::count(Split(known.names, ' '), name) > 0;
    });
    if (!amount || unit == kUnits.end()) return std::nullopt;
    seconds += *amount * unit->seconds;
  } while (!rest.empty());
  if (seconds > kLongestSeconds) return std::nullopt;
  return static_cast<std::int64_t>(seconds * kMicrosPerSecond);
}

std::string FormatSpan(std::int64_t micros) {
  const std::int64_t s = std::max<std::int64_t>(0, micros) / kMicrosPerSecond;
  if (s < 60) return fmt::format("{}s", s);
  if (s < 3600) return fmt::format("{}m{:02}s", s / 60, s % 60);
  if (s < 86400) return fmt::format("{}h{:02}m", s / 3600, s / 60 % 60);
  return fmt::format("{}d{:02}h", s / 86400, s / 3600 % 24);
}

}  // namespace forebay
