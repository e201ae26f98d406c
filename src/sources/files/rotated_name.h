// The names that a file is given when it is rotated.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace forebay::files {

struct EarlierName {
  std::string name;
  // The number or date stands before the ending. Files that are no rotations have such names too.
  bool in_middle = false;
};

// What `name` may have been: "app.log" for app.log.1, app.log-20260318.gz, app.log.old or
// app.1.log.
std::vector<EarlierName> EarlierNames(std::string_view name);

bool IsRotationOf(std::string_view path, std::string_view origin, bool only_in_middle = false);

// All of `name` unless it ends in .gz or the like.
std::string_view WithoutZipEnding(std::string_view name);

}  // namespace forebay::files
