// Parquet's variant encoding, in which Arrow carries a VARIANT.
#pragma once

#include <string>

#include "base/status.h"
#include "rows/value.h"

namespace forebay::rows {

struct Variant {
  std::string metadata;
  std::string value;
};

// Numbers get the types that Spark's parse_json gives them. Fails, quoting nothing, for an object
// that has a key twice, and for a number that is too large for a double.
Result<Variant> ToVariant(const Value& value);

}  // namespace forebay::rows
