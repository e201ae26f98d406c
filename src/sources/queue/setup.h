#pragma once

#include "sources/setup.h"

namespace forebay::queue {

sources::Setup MakeSetup();

}  // namespace forebay::queue
