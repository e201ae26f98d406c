#pragma once

#include <memory>

#include "config/row_shape.h"
#include "relay/sink.h"

namespace forebay::rows {

std::unique_ptr<relay::RowEncoder> MakeEncoder(const config::RowShape& shape);

}  // namespace forebay::rows
