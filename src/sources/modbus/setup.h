#pragma once

#include "sources/setup.h"

namespace forebay::modbus {

sources::Setup MakeSetup();

}  // namespace forebay::modbus
