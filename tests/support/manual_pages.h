#pragma once

#include <map>

#include "tests/support/basics.h"

namespace forebay::testing {

// The text of each page in `folder` and below it, by its path.
inline std::map<std::filesystem::path, std::string> ManualPages(
    const std::string& folder = "docs") {
  std::map<std::filesystem::path, std::string> pages;
  for (const auto& file : std::filesystem::recursive_directory_iterator(InProject(folder))) {
    if (file.path().extension() == ".md") pages[file.path()] = Slurp(file.path());
  }
  return pages;
}

inline std::string WholeManual() {
  std::string all;
  for (const auto& [path, text] : ManualPages()) all += text;
  return all;
}

}  // namespace forebay::testing
