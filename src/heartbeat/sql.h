// The SQL for watching a fleet from Databricks.
#pragma once

#include "config/config.h"

namespace forebay::heartbeat {

// The config must have a heartbeat_table. This creates that table, its grants and its views, and
// ends with alert queries as comments. The views cover other gateways too, so they need every
// kind whose sequence numbers are the same for all relays.
std::string FleetSql(const config::Config& config, const std::set<std::string>& replayable_kinds);
// That table, as a destination that can be checked like any other.
config::Source HeartbeatDestination(const config::Gateway& gateway);
// The gateway's other tables, with their columns: those for results and dead letters, if it has
// them.
std::vector<config::Source> OtherTablesOf(const config::Gateway& gateway);
// Creates the volume of the control folder, and lets the gateways read it. Empty if there is none.
std::string VolumeSql(const config::Gateway& gateway);

}  // namespace forebay::heartbeat
