#pragma once

#include "sources/kind.h"

namespace forebay::http {

// Fails if it cannot listen. The first source with a given `listen` serves all that share it.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);

}  // namespace forebay::http
