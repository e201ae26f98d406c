#pragma once

#include "sources/kind.h"

namespace forebay::opcua {

sources::Kind MakeKind();

}  // namespace forebay::opcua
