#pragma once

#include "sources/kind.h"

namespace forebay::mqtt {

// Subscribes on a thread of its own, and acknowledges each message once the log has synced it.
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);

// As sources::Kind::continues. The broker has kept messages for that source.
bool Continues(const config::Source& source, const relay::SourceState& state);

}  // namespace forebay::mqtt
