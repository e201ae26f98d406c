#pragma once

#include "sources/kind.h"

namespace forebay::files {

sources::Kind MakeKind();

}  // namespace forebay::files
