#pragma once

#include <string>
#include <string_view>

namespace forebay::emulator {

// The JSON text of a value in Parquet's variant encoding. Throws std::out_of_range if it is
// malformed, or of a type that JSON lacks.
std::string VariantJson(std::string_view metadata, std::string_view value);

}  // namespace forebay::emulator
