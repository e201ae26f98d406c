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

// What a shell or Windows would understand, and would match nothing here.
Status CheckHabits(std::string_view text) {
  constexpr std::size_t kAbsent = std::string_view::npos;
  if (text.find('}', text.find(',', text.find('{'))) != kAbsent)
    return Invalid(R"(braces are not expanded; list each pattern, as in ["*.csv", "*.txt"])");
  const std::size_t comma = text.find(',', text.find('*'));
  if (text.find('*', comma) != kAbsent && text.find('.', text.find('*')) < comma)
    return Invalid(R"(give each pattern quotes of its own, as in ["*.csv", "*.txt"])");
  for (std::size_t at = text.find('\\'); at != kAbsent; at = text.find('\\', at + 1)) {
    const bool escapes_bracket = text.substr(at + 1, 1).find_first_of("[]") == 0;
    if (!escapes_bracket && HasWildcard(text.substr(at, text.find('/', at) - at)))
      return Invalid("write / between folders, and not a backslash");
  }
  return Ok();
}

}  // namespace

Result<Pattern> Pattern::Parse(std::string_view text, const std::string& folder) {
  constexpr std::size_t kMostParts = 32;
  if (text.empty() || text.find('\0') != std::string_view::npos) return Invalid("is no path");
  if (text.starts_with("~/")) return Invalid("~ is not expanded; write the whole path");
  if (text.starts_with("\\\\") || text.substr(1).starts_with(":\\") ||
      text.find("://") != std::string_view::npos)
    return Invalid("must be a path on this machine; mount the share, and name its folder");
  RETURN_IF_ERROR(CheckHabits(text));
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

Pattern::Stage Pattern::StageIn(std::string_view folder) const {
  if (!folder.starts_with(root_)) return 0;
  const std::vector<std::string_view> names = Split(folder.substr(root_.size()), '/');
  Stage stage = AtRoot();
  for (std::size_t i = 0; i + 1 < names.size(); ++i) stage = Enter(stage, std::string(names[i]));
  return stage;
}

bool Pattern::LeadsInto(std::string_view folder) const { return StageIn(folder) != 0; }

bool Pattern::MatchesPath(std::string_view path) const {
  return MatchesFile(StageIn(FolderOf(path)), std::string(NameOf(path)));
}

}  // namespace forebay::files
