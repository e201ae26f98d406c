#pragma once

#include "sources/setup.h"

namespace forebay::opcua {

sources::Setup MakeSetup();

}  // namespace forebay::opcua
