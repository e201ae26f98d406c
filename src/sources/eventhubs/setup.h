#pragma once

#include "sources/setup.h"

namespace forebay::eventhubs {

sources::Setup MakeSetup();

}  // namespace forebay::eventhubs
