#pragma once

#include "formats/reader.h"
#include "rows/propose/mapping_text.h"

namespace forebay::rows {

// Reads `sample` as `splitting` says, and adds `records` and the columns of its bodies to
// `mapping`. The `records` of `splitting` are kept if each document has some.
void ProposeBodyColumns(const config::Splitting& splitting, const config::ValueRules& rules,
                        const std::vector<formats::Sampled>& sample, MappingText& mapping);

}  // namespace forebay::rows
