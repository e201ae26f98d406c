// What a cursor's label says of the last event that it has passed, for the checkpoint.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.h"

namespace forebay::relay {

struct EventLabel {
  std::string offset;             // the source's own name for the event
  std::uint64_t fingerprint = 0;  // as in Lane::Reading

  std::string Encode() const { return offset + ' ' + std::to_string(fingerprint); }
  // A label may have only its offset.
  static EventLabel Decode(std::string_view label) {
    const std::size_t space = label.rfind(' ');
    if (space == std::string_view::npos) return {std::string(label)};
    return {std::string(label.substr(0, space)),
            ParseNumber<std::uint64_t>(label.substr(space + 1)).value_or(0)};
  }
};

}  // namespace forebay::relay
