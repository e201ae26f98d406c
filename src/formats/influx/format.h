// InfluxDB's line protocol. Each line is a record of its measurement, tags, fields and time.
// Debian has no library that parses it.
#pragma once

#include "config/format.h"

namespace forebay::formats {

config::Format InfluxFormat();

}  // namespace forebay::formats
