// The whole body is one value, as where each topic carries one reading.
#pragma once

#include "config/format.h"

namespace forebay::formats {

config::Format ValueFormat();

}  // namespace forebay::formats
