#pragma once

#include "sources/kind.h"

namespace forebay::files {

// As in sources::Kind.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);
bool Continues(const config::Source& source, const relay::SourceState& state);

}  // namespace forebay::files
