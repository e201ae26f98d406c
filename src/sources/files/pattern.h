// One entry of `paths`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace forebay::files {

class Pattern {
 public:
  // The parts of the pattern that the next name may match, a bit for each. 0 if none is left.
  using Stage = std::uint64_t;

  // A relative pattern begins at `folder`, which is absolute.
  static Result<Pattern> Parse(std::string_view text, const std::string& folder);

  // The folder above its first wildcard. It ends in a slash, as every folder's path does here.
  const std::string& root() const { return root_; }
  std::string text() const;
  bool has_wildcard() const { return has_wildcard_; }

  Stage AtRoot() const { return WithSkips(1); }
  Stage Enter(Stage stage, const std::string& folder_name) const;
  bool MatchesFile(Stage stage, const std::string& name) const;
  // True if files in or below `folder` may match.
  bool LeadsInto(std::string_view folder) const;
  bool MatchesPath(std::string_view path) const;

 private:
  Stage WithSkips(Stage stage) const;
  Stage StageIn(std::string_view folder) const;

  std::string root_;
  std::vector<std::string> parts_;  // the last is for the file's name
  bool has_wildcard_ = false;
};

// For "/a/b/c", "/a/b/" and "c".
inline std::string_view FolderOf(std::string_view path) {
  return path.substr(0, path.rfind('/') + 1);
}
inline std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace forebay::files
