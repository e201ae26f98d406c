#pragma once

#include "sources/kind.h"

namespace forebay::queue {

sources::Kind MakeKind();

}  // namespace forebay::queue
