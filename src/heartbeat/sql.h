// The SQL for watching a fleet from Databricks.
#pragma once

#include "config/config.h"

namespace forebay::heartbeat {

// The config must have a heartbeat_table. This creates that table, its grants and its views, and
// ends with alert queries as comments.
std::string FleetSql(const config::Config& config);
// That table, as a destination that can be checked like any other.
config::Source HeartbeatDestination(const config::Gateway& gateway);

}  // namespace forebay::heartbeat
