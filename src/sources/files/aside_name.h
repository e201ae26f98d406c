// The name that a file has while it is being taken away, such as .forebay-0123456789abcdef.a.csv.
#pragma once

#include <string>
#include <string_view>

#include "base/crypto.h"
#include "base/status.h"

namespace forebay::files {

constexpr std::string_view kAsidePrefix = ".forebay-";

inline std::string NewAsideName(std::string_view name) {
  return fmt::format("{}{:016x}.{}", kAsidePrefix, RandomSeed(), name);
}

// Empty for any other name.
inline std::string_view NameBeforeAside(std::string_view name) {
  constexpr std::size_t kDot = kAsidePrefix.size() + 16;
  const bool is_aside = name.starts_with(kAsidePrefix) &&
                        name.find_first_not_of("0123456789abcdef", kAsidePrefix.size()) == kDot &&
                        name[kDot] == '.';
  return is_aside ? name.substr(kDot + 1) : "";
}

}  // namespace forebay::files
