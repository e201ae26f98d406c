// The names under which the parts of a relay report their health.
#pragma once

#include <string>

#include "base/health.h"
#include "storage/log/lane.h"

namespace forebay::relay {

// `prefix` tells apart the jobs that are done for one source or partition.
inline Part SourcePart(const std::string& source, const std::string& prefix = "") {
  return {Part::Stage::kSource, source, prefix + "source " + source};
}
inline Part PartitionPart(const storage::Origin& origin, Part::Stage stage = Part::Stage::kSource,
                          const std::string& prefix = "") {
  return {stage, origin.source,
          fmt::format("{}source {} partition {}", prefix, origin.source, origin.partition)};
}
inline Part ZerobusPart(const std::string& source, const std::string& prefix = "zerobus for ") {
  return {Part::Stage::kZerobus, source, prefix + source};
}
inline Part DeliveryPart(const storage::Lane& lane) {
  return PartitionPart(lane.origin, Part::Stage::kZerobus, "delivery of ");
}
inline Part RoomPart(const std::string& source) {
  return {Part::Stage::kLog, source, "log space for " + source};
}
inline const Part kLogPart = {Part::Stage::kLog, "", "log"};
inline const Part kVolumePart = {Part::Stage::kLog, "", "volume"};
inline const Part kLakebasePart = {Part::Stage::kLakebase, "", "lakebase"};

// The cause in the loss record of events that have a copy elsewhere.
inline const std::string kCarriedCause = "carried away in an export, then dropped";

void ReportLoss(Health& health, const storage::Skip& loss);

}  // namespace forebay::relay
