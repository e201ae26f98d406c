#pragma once

#include <string>

#include "config/config.h"

namespace forebay::rows {

// Databricks SQL that creates the source's table and lets its service principal write there.
std::string TableSql(const config::Source& source);

}  // namespace forebay::rows
