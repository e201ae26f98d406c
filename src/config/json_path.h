// The part of JSONPath (RFC 9535) that is made of names, indexes and wildcards, with `[#]` and `~`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace forebay::config {

struct PathStep {
  enum class Kind : std::uint8_t {
    kName,
    kNameInAnyCase,  // how a column finds its field; no path is written with one
    kIndex,          // a negative one counts from the end
    kEach,
    kOwnIndex,  // [#]: the index that the record has in its own list
  };
  Kind kind = Kind::kName;
  std::string name;
  std::int64_t index = 0;
  bool dotted = false;  // a wildcard that is written .* and not [*]
  bool operator==(const PathStep&) const = default;
};

struct JsonPath {
  bool from_record = false;  // it begins with @ rather than $
  std::vector<PathStep> steps;
  bool gives_key = false;  // it ends with ~, and so gives the key under which its value stands

  bool Has(PathStep::Kind kind) const;
  bool operator==(const JsonPath&) const = default;
};

// A failure says what is wrong and where, and quotes nothing.
Result<JsonPath> ParseJsonPath(std::string_view text);
// What ParseJsonPath would read as `path`.
std::string FormatJsonPath(const JsonPath& path);

}  // namespace forebay::config
