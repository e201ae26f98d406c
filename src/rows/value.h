// Rows are made from the values that formats yield.
#pragma once

#include "formats/value.h"

namespace forebay::rows {

using formats::Value;

}  // namespace forebay::rows
