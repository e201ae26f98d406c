#include "sources/eventhubs/check.h"

#include "base/text.h"
#include "relay/ledger/lanes.h"
#include "sources/eventhubs/describe.h"

namespace forebay::eventhubs {
namespace {

// Why the hub cannot be read from the lane's position. Empty if it can.
std::string WhyUnreadable(const storage::Lane& lane, const relay::HubFacts& hub,
                          const relay::PartitionFacts& facts, bool compacted) {
  const storage::Sequence position = lane.durable.sequence;
  if (lane.origin.generation.created_at_ms != hub.created_at_ms) return "the hub was re-created";
  if (compacted || facts.before_oldest() <= position) return "";
  return fmt::format("sequence {} to {} expired before it was read", position + 1,
                     facts.before_oldest());
}

void CheckPositions(const config::Source& source, const std::vector<storage::Lane>& lanes,
                    const relay::HubFacts& hub, sources::Findings& findings) {
  if (lanes.empty()) return;
  const auto& options = source.as<Options>();
  bool all_well = true;
  for (const relay::PartitionFacts& facts : hub.partitions) {
    const auto last = std::find_if(lanes.rbegin(), lanes.rend(), [&](const storage::Lane& lane) {
      return lane.is_intake() && lane.origin.partition == facts.id &&
             relay::SameScope(lane.origin, sources::OriginOf(source));
    });
    if (last == lanes.rend() || last->state != storage::LaneState::kOpen) continue;
    const std::string why = WhyUnreadable(*last, hub, facts, options.compacted);
    if (why.empty()) continue;
    all_well = false;
    const std::string problem = fmt::format("partition {}: {}", facts.id, why);
    if (options.on_gap == relay::OnGap::kContinue) {
      findings.Warn("position", problem, "The relay records the loss, and goes on.");
    } else {
      findings.Fail(
          "position", problem,
          fmt::format("forebay partition reset {} {} --to earliest", source.name, facts.id));
    }
  }
  if (all_well) findings.Pass("position", "the hub still has the next event of each partition");
}

}  // namespace

void Check(const config::Source& source, const sources::LocalRelay& local,
           sources::Findings& findings) {
  Options options = source.as<Options>();
  options.operation_timeout = std::min(options.operation_timeout, sources::kCheckTimeout);
  const std::string key_name = options.access.key.get().name;
  if (EqualIgnoringCase(key_name, "RootManageSharedAccessKey") ||
      EqualIgnoringCase(key_name, "iothubowner")) {
    findings.Warn("key", "this is the root key, with which a stolen box could delete the hub",
                  "Add a policy with only the Listen right, and use its connection string.");
  }
  if (options.consumer_group == "$Default") {
    findings.Warn("group", "other readers use $Default too, and may evict the relay or it them",
                  "Create a consumer group for it, and set consumer_group.");
  }
  if (!findings.CheckConnection(EndpointOf(options),
                                R"(With only port 443, set transport = "websocket".)"))
    return;
  const Result<relay::HubFacts> hub = DescribeHub(options);
  const bool absent = hub.status().code() == Code::kNotFound;
  if (!findings.Expect("credential", absent ? Ok() : hub.status(), "accepted")) return;
  const std::int64_t partitions = hub.ok() ? std::ssize(hub->ids) : 0;
  if (!findings.Expect("hub", hub.status(),
                       options.access.hub + " has " + Counted(partitions, "partition")) ||
      partitions == 0) {
    return;
  }
  for (const auto& [id, cause] : hub->failures) findings.Expect("partition " + id, cause, "");
  findings.Expect("listening", TryListening(options, *hub->ids.begin()),
                  "allowed in group " + options.consumer_group);
  CheckPositions(source, local.lanes, *hub, findings);
}

}  // namespace forebay::eventhubs
