#pragma once

#include "sources/kind.h"

namespace forebay::modbus {

sources::Kind MakeKind();

}  // namespace forebay::modbus
