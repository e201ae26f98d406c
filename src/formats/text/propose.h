#pragma once

#include "config/row_shape.h"

namespace forebay::formats {

// As config::Format::propose.
Result<std::optional<std::string>> ProposeForText(const config::RowShape& shape,
                                                  const std::vector<std::string>& texts);

}  // namespace forebay::formats
