#pragma once

#include "sources/kind.h"

namespace forebay::mqtt {

sources::Kind MakeKind();

}  // namespace forebay::mqtt
