#pragma once

#include "sources/setup.h"

namespace forebay::mqtt {

sources::Setup MakeSetup();

}  // namespace forebay::mqtt
