// A source that leaves the config keeps its lane and its state, since it often comes back. But a
// log must not grow with every name that was ever in the config.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "relay/context.h"

namespace forebay::relay {

constexpr std::size_t kDepartedSourcesRemembered = 8;

// Stages the removal of the sources that are not `configured` and have nothing left to deliver,
// apart from the last few to leave. Their dead letters and loss records stay. So does the
// position of a source of `replayable_kinds`, which could not be found again. No source may be
// starting.
Status ForgetDepartedSources(const Context& context, const std::vector<std::string>& configured,
                             const std::set<std::string>& replayable_kinds);

}  // namespace forebay::relay
