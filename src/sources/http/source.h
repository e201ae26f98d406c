#pragma once

#include "sources/kind.h"

namespace forebay::http {

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);

}  // namespace forebay::http
