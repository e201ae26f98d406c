// The kinds of source that this program has.
#pragma once

#include <filesystem>
#include <set>

#include "sources/kind.h"

namespace forebay::app {

// `source` must come from a config that was read without mistakes.
const sources::Kind& KindOf(const config::Source& source);

// In the order that `init` offers them.
const std::vector<sources::Kind>& Kinds();
// Those of every kind.
relay::Counters CountersOfKinds();
std::set<std::string> HarmlessKeysOfKinds();
// The names of the kinds whose events can be read again.
std::set<std::string> ReplayableKinds();

// For config::Load, and for making rows.
const config::SourceKinds& SourceKinds();
const rows::EventFormats& EventFormats();

}  // namespace forebay::app
