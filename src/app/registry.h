// The kinds of source that this program has.
#pragma once

#include <filesystem>

#include "sources/kind.h"

namespace forebay::app {

// `source` must come from a config that was read without mistakes.
const sources::Kind& KindOf(const config::Source& source);

// For config::Load, and for making rows.
const config::SourceKinds& SourceKinds();
const rows::EventFormats& EventFormats();

}  // namespace forebay::app
