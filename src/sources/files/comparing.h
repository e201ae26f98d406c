// What the Matcher and the Adopter share.
#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "sources/files/content.h"
#include "sources/files/survey.h"

namespace forebay::files {

// FAT and some shares keep times to two seconds.
constexpr Duration kCoarsestTick = 2s;

// What one listing has shown, besides the changes to the tracks.
struct Verdicts {
  std::vector<std::string> losses;     // the reason for each
  std::vector<std::string> rewritten;  // paths whose new content is read from its start
  std::set<std::string> undecided;     // origins whose files must wait for the next listing
  Status trouble;                      // why one of those could not be decided

  void Postpone(const std::string& origin, const Entry& entry, const Status& why);
};

// Opens the file that `stamp` is about. NotFound if another has taken its place.
Result<std::unique_ptr<Content>> OpenContent(FileSystem& files, const Place& place,
                                             const Stamp& stamp);
// For Track::opening. It stops at a NUL, which may stand for a byte that is still to come.
Result<std::string> OpeningOf(Content& content);
// True if asking again would give the same failure.
bool IsLasting(const Status& failure);

// The lower, the older. It points into `path`.
using Age = std::tuple<std::int64_t, int, std::string_view>;
Age AgeOf(std::string_view path, const Stamp& stamp);
bool IsOlder(const Entry* a, const Entry* b);

}  // namespace forebay::files
