#include "rows/propose/names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>
#include <vector>

namespace forebay::rows {
namespace {

// In lower case, from "rx_info" and "rxInfo" alike. There is at least one.
std::vector<std::string> WordsOf(std::string_view name) {
  std::vector<std::string> words(1);
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_letter = absl::ascii_isalpha(name[i]);
    const bool begins =
        i > 0 && (!absl::ascii_isalpha(name[i - 1]) ||
                  (absl::ascii_isupper(name[i]) && absl::ascii_islower(name[i - 1])));
    if (is_letter && begins && !words.back().empty()) words.emplace_back();
    if (is_letter) words.back() += absl::ascii_tolower(name[i]);
  }
  return words;
}

}  // namespace

bool HasWord(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::vector<std::string> own = WordsOf(name);
  return std::ranges::find_first_of(own, words) != own.end();
}

bool NamesAMoment(std::string_view name) {
  return HasWord(name,
                 {"time", "times", "timestamp", "timestamps", "ts", "t", "tst", "at", "date",
                  "datetime", "dt", "epoch", "utc", "unixtime", "created", "updated", "seen"}) &&
         !HasWord(name, {"up", "run", "running", "on", "idle", "cycle", "total", "operating", "cpu",
                         "elapsed", "duration", "count", "counter", "ticks", "since", "life"});
}

bool NamesAnId(std::string_view name) {
  return HasWord(WordsOf(name).back(), {"id", "seq", "sequence", "serial", "index", "record",
                                        "imei", "imsi", "iccid", "fcnt", "port"});
}

bool NamesAVersion(std::string_view name) {
  return HasWord(name, {"version", "firmware", "fw", "ver", "revision", "rev"});
}

}  // namespace forebay::rows
