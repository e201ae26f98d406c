#pragma once

#include "sources/kind.h"

namespace forebay::mqtt::broker {

// As sources::Kind describes these three. The listener has the sockets and the broker, and a source
// only lends them a thread. So a reload replaces the source, and the clients stay connected.
Result<std::unique_ptr<sources::Listener>> OpenListener(const config::Source& source);
Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source);
bool Continues(const config::Source& source, const relay::SourceState& state);

}  // namespace forebay::mqtt::broker
