#pragma once

#include "sources/kind.h"

namespace forebay::http {

sources::Kind MakeKind();

}  // namespace forebay::http
