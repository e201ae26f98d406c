#include "sources/files/pattern.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.h"

namespace forebay::files {
namespace {

constexpr std::string_view kAnyFolders = "**";

bool HasWildcard(std::string_view part) {
  return part.find_first_of("*?[") != std::string_view::npos;
}

// Machines that run Windows write DATA.CSV as readily as data.csv.
bool PartMatches(const std::string& part, const std::string& name) {
  if (!HasWildcard(part)) return part == name;
  return ::fnmatch(part.c_str(), name.c_str(), FNM_PERIOD | FNM_CASEFOLD) == 0;
}

// Programs give a file such a name until it is complete.
bool IsUnaskedDraft(const std::string& part, std::string_view name) {
  constexpr std::array<std::string_view, 5> kEndings = {".tmp", ".part", ".partial", ".filepart",
                                                        ".crdownload"};
  const std::string_view ending = name.substr(std::min(name.rfind('.'), name.size()));
  return std::ranges::any_of(kEndings, [&](std::string_view draft) {
    return EqualIgnoringCase(ending, draft) && !Lower(part).ends_with(draft);
  });
}

}  // namespace

Result<Pattern> Pattern::Parse(std::string_view text, const std::string& folder) {
  constexpr std::size_t kMostParts = 32;
  if (text.empty() || text.find('\0') != std::string_view::npos) return Invalid("is no path");
  if (text.starts_with("~/")) return Invalid("~ is not expanded; write the whole path");
  if (text.starts_with("\\\\") || text.substr(1).starts_with(":\\") ||
      text.find("://") != std::string_view::npos)
    return Invalid("must be a path on this machine; mount the share, and name its folder");
  Pattern pattern;
  std::filesystem::path root = text.starts_with('/') ? "/" : folder;
  std::vector<std::string_view> parts = Split(text, '/');
  if (parts.back().empty()) parts.back() = "*";
  if (parts.back() == kAnyFolders || parts.back() == "." || parts.back() == "..")
    parts.emplace_back("*");
  for (const std::string_view& part : parts) {
    pattern.has_wildcard_ |= HasWildcard(part);
    if (part.empty() || part == ".") continue;
    if (!pattern.has_wildcard_ && &part != &parts.back()) {
      root /= part;
    } else if (part == "..") {
      return Invalid(".. may not follow a wildcard");
    } else if (part != kAnyFolders && part.find(kAnyFolders) != std::string_view::npos) {
      return Invalid("** must stand alone between slashes, as in lab/**/*.csv");
    } else {
      pattern.parts_.emplace_back(part);
    }
  }
  if (pattern.parts_.size() > kMostParts) return Invalid("has over 32 parts after a wildcard");
  pattern.root_ = (root / "").lexically_normal();
  return pattern;
}

std::string Pattern::text() const { return root_ + Join(parts_, "/"); }

Pattern::Stage Pattern::WithSkips(Stage stage) const {
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if ((stage >> i & 1) != 0 && parts_[i] == kAnyFolders) stage |= Stage{2} << i;
  }
  return stage;
}

Pattern::Stage Pattern::Enter(Stage stage, const std::string& folder_name) const {
  Stage next = 0;
  for (std::size_t i = 0; i + 1 < parts_.size(); ++i) {
    if ((stage >> i & 1) != 0 && PartMatches(parts_[i], folder_name))
      next |= Stage{parts_[i] == kAnyFolders ? 1U : 2U} << i;
  }
  return WithSkips(next);
}

bool Pattern::MatchesFile(Stage stage, const std::string& name) const {
  return (stage >> (parts_.size() - 1) & 1) != 0 && PartMatches(parts_.back(), name) &&
         !IsUnaskedDraft(parts_.back(), name);
}

bool Pattern::MatchesPath(std::string_view path) const {
  if (!path.starts_with(root_)) return false;
  const std::vector<std::string_view> names = Split(path.substr(root_.size()), '/');
  Stage stage = AtRoot();
  for (std::size_t i = 0; i + 1 < names.size(); ++i) stage = Enter(stage, std::string(names[i]));
  return MatchesFile(stage, std::string(names.back()));
}

}  // namespace forebay::files
