#pragma once

#include "config/row_shape.h"
#include "config/section.h"

namespace forebay::modbus {

// Reads `tags`, `tags_file` and `unit` into the shape, from which TagsOf takes them.
void ReadTags(config::Section& section, config::RowShape& shape);

}  // namespace forebay::modbus
