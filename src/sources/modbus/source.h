#pragma once

#include "sources/kind.h"

namespace forebay::modbus {

// Polls on the thread of its line, which it shares with any source that has the same endpoint.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);

}  // namespace forebay::modbus
