#pragma once

#include <string>

#include "config/config.h"

namespace forebay::rows {

// The view TABLE_merged of a source or a route that has a window. It has one row for each series
// and interval, which counts each sample once.
std::string MergedViewSql(const config::Source& source);

}  // namespace forebay::rows
