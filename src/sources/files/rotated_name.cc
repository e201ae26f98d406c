#include "sources/files/rotated_name.h"

#include <algorithm>
#include <cctype>

#include "sources/files/pattern.h"

namespace forebay::files {
namespace {

// Adds each way to take a number or a date off the end of `stem`.
void AddWithoutNumber(std::string_view stem, std::string_view ending,
                      std::vector<EarlierName>& names) {
  const std::size_t last_letter = stem.find_last_not_of("0123456789-_.:T");
  const std::size_t from = last_letter == std::string_view::npos ? 1 : last_letter + 1;
  for (std::size_t at = from; at + 1 < stem.size(); ++at) {
    const bool separates = stem[at] == '.' || stem[at] == '-' || stem[at] == '_';
    if (separates && std::isdigit(static_cast<unsigned char>(stem[at + 1])) != 0)
      names.push_back({std::string(stem.substr(0, at)).append(ending), !ending.empty()});
  }
}

}  // namespace

std::string_view WithoutZipEnding(std::string_view name) {
  for (const std::string_view ending : {".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip"}) {
    if (name.size() > ending.size() && name.ends_with(ending))
      return name.substr(0, name.size() - ending.size());
  }
  return name;
}

std::vector<EarlierName> EarlierNames(std::string_view name) {
  std::vector<EarlierName> names;
  const std::string_view plain = WithoutZipEnding(name);
  AddWithoutNumber(plain, "", names);
  if (const std::size_t dot = plain.rfind('.'); dot != std::string_view::npos && dot > 0) {
    if (plain.substr(dot) == ".old") names.push_back({std::string(plain.substr(0, dot))});
    AddWithoutNumber(plain.substr(0, dot), plain.substr(dot), names);
  }
  if (plain != name) names.push_back({std::string(plain)});
  return names;
}

bool IsRotationOf(std::string_view path, std::string_view origin, bool only_in_middle) {
  return FolderOf(path) == FolderOf(origin) &&
         std::ranges::any_of(EarlierNames(NameOf(path)), [&](const EarlierName& earlier) {
           return earlier.name == NameOf(origin) && (earlier.in_middle || !only_in_middle);
         });
}

}  // namespace forebay::files
