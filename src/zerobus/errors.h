#pragma once

#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/status.h"

namespace forebay::zerobus {

struct Ending {
  Status status;
  Duration pause_at_least{};
};

// Says why a stream ended and what to do about it. The server's `text` may quote a row, so only
// its error number and phrases known in advance are taken from it. `details` is the status's
// serialised google.rpc.Status, if it has one.
Ending Explain(Code code, std::string_view text, std::string_view details, const std::string& table,
               bool opened);

}  // namespace forebay::zerobus
