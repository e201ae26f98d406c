#pragma once

#include <set>
#include <string>

#include "relay/context.h"

namespace forebay::relay {

// If a salvage could not read the log's last commits, stages a possible loss for each source that
// may have released their events. A source of `replayable_kinds` reads them again instead.
void RecordUnreadableEnd(const Context& context, const std::set<std::string>& replayable_kinds);

}  // namespace forebay::relay
