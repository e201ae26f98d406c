// Each reads one kind of section, noting mistakes in it.
#pragma once

#include <optional>

#include "config/config.h"
#include "config/section.h"

namespace forebay::config {

Target ReadTarget(Section& section);
Lakebase ReadLakebase(Section& section, const Target& workspace);
EventHubs ReadEventHubs(Section& section);
Queue ReadQueue(Section& section);
Http ReadHttp(Section& section);
Listen ReadListen(Section& section);
RowShape ReadRowShape(Section& section, const std::string& kind);

}  // namespace forebay::config
