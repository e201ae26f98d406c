// The parts of a relay that report their health.
#pragma once

#include <string>

#include "base/health.h"
#include "storage/log/lane.h"

namespace forebay::relay {

// `prefix` tells apart the jobs that are done for one source or partition.
Part SourcePart(const std::string& source, const std::string& prefix = "");
Part PartitionPart(const storage::Origin& origin, Part::Stage stage = Part::Stage::kSource,
                   const std::string& prefix = "");
// `route` is empty for the source's own table.
Part ZerobusPart(const std::string& source, const std::string& route, const std::string& prefix);
// One of a source's streams, counted from 0.
Part StreamPart(const std::string& source, const std::string& route, std::int64_t index);
// The rows that the table refuses on that stream.
Part RefusalsPart(const std::string& source, const std::string& route, std::int64_t index);
Part DeliveryPart(const storage::Lane& lane, const std::string& route);
// What `wal replay --table` sends is reported as a route. No route of the config can have its name.
inline std::string RouteOfReplay(const std::string& table) { return "replay:" + table; }
inline bool IsOfReplay(const Part& part) { return part.route.starts_with(RouteOfReplay("")); }
Part RoomPart(const std::string& source);

// Which of a source's `streams` carries a partition. It is always the same one, to keep the order.
std::int64_t StreamOf(const std::string& partition, std::int64_t streams);

inline const Part kLogPart = {Part::Stage::kLog, "", "log", Part::Kind::kLogWrites};
inline const Part kLogReadsPart = {Part::Stage::kLog, "", "log reads", Part::Kind::kLogUpkeep};
inline const Part kLogSpacePart = {Part::Stage::kLog, "", "log space", Part::Kind::kLogUpkeep};
inline const Part kVolumePart = {Part::Stage::kLog, "", "volume", Part::Kind::kVolume};
inline const Part kLakebasePart = {Part::Stage::kLakebase, "", "lakebase"};

}  // namespace forebay::relay
