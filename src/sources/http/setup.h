#pragma once

#include "sources/setup.h"

namespace forebay::http {

sources::Setup MakeSetup();

}  // namespace forebay::http
