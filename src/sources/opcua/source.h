#pragma once

#include "sources/kind.h"

namespace forebay::opcua {

// As sources::Kind describes them.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);
bool Continues(const config::Source& source, const relay::SourceState& state);

}  // namespace forebay::opcua
