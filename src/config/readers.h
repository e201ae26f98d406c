// Each reads one kind of section, noting mistakes in it.
#pragma once

#include <optional>

#include "config/config.h"
#include "config/section.h"

namespace forebay::config {

Target ReadTarget(Section& section);
Lakebase ReadLakebase(Section& section, const Target& workspace);
EventHubs ReadEventHubs(Section& section);

}  // namespace forebay::config
