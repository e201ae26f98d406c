#include "relay/parts.h"

#include "base/text.h"

namespace forebay::relay {

Part SourcePart(const std::string& source, const std::string& prefix) {
  return {Part::Stage::kSource, source, prefix + "source " + source};
}

Part PartitionPart(const storage::Origin& origin, Part::Stage stage, const std::string& prefix) {
  return {.stage = stage,
          .source = origin.source,
          .name = fmt::format("{}source {} partition {}", prefix, origin.source, origin.partition),
          .job = prefix + "partition",
          .partition = origin.partition};
}

Part ZerobusPart(const std::string& source, const std::string& route, const std::string& prefix) {
  return {.stage = Part::Stage::kZerobus,
          .source = source,
          .name = prefix + source + (route.empty() ? "" : "." + route),
          .route = route};
}

Part StreamPart(const std::string& source, const std::string& route, std::int64_t index) {
  Part part =
      ZerobusPart(source, route,
                  index == 0 ? "zerobus for " : fmt::format("zerobus stream {} for ", index + 1));
  part.kind = Part::Kind::kStream;
  part.job = "stream";
  part.stream = index;
  return part;
}

Part RefusalsPart(const std::string& source, const std::string& route, std::int64_t index) {
  Part part = ZerobusPart(
      source, route,
      index == 0 ? "refused rows of " : fmt::format("refused rows on stream {} of ", index + 1));
  part.job = "refusals";
  part.stream = index;
  return part;
}

Part DeliveryPart(const storage::Lane& lane, const std::string& route) {
  Part part = PartitionPart(lane.origin, Part::Stage::kZerobus, "delivery of ");
  part.kind = Part::Kind::kLaneDelivery;
  part.route = route;
  if (!route.empty()) part.name += " to route " + route;
  if (!lane.replay.table.empty()) {
    part.route = RouteOfReplay(lane.replay.table);
    part.name += " to " + lane.replay.table;
  }
  return part;
}

Part RoomPart(const std::string& source) {
  return {Part::Stage::kLog, source, "log space for " + source, Part::Kind::kRoom};
}

std::int64_t StreamOf(const std::string& partition, std::int64_t streams) {
  return ParseNumber<std::uint32_t>(partition).value_or(0) % streams;
}

}  // namespace forebay::relay
