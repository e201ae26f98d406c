// Tests the way to a source. It reads no event, and evicts no reader.
#include "base/text.h"
#include "cli/findings.h"
#include "cli/selection.h"
#include "net/http_server.h"
#include "net/url.h"
#include "relay/ledger/reset.h"
#include "sources/eventhubs/describe.h"
#include "sources/queue/client.h"
#include "storage/rocks/folder_lock.h"

namespace forebay::cli {
namespace {

// Why the log's position cannot be read from, if it cannot.
std::string LostPlace(const LaneRange& last, const relay::HubFacts& hub,
                      const relay::PartitionFacts& facts, bool compacted) {
  const storage::Sequence position = last.lane.durable();
  if (last.origin.generation.created_at_ms != hub.created_at_ms) return "the hub was re-created";
  if (compacted || facts.before_oldest() <= position) return "";
  return fmt::format("sequence {} to {} expired before it was read", position + 1,
                     facts.before_oldest());
}

void CheckPositions(const config::Config& config, const config::Source& source,
                    const config::EventHubs& options, const relay::HubFacts& hub,
                    Findings& findings) {
  const auto lane_ranges =
      Select({config.wal, config.sources}, {.source = source.name}, Stage::kAny);
  if (!lane_ranges.ok() || lane_ranges->empty()) return;
  bool all_well = true;
  for (const relay::PartitionFacts& facts : hub.partitions) {
    const storage::Origin wanted{source.name, source.rows.kind, options.scope()};
    const auto last =
        std::find_if(lane_ranges->rbegin(), lane_ranges->rend(), [&](const LaneRange& s) {
          return !s.lane.resend() && s.origin.partition == facts.id &&
                 relay::SameScope(s.origin, wanted);
        });
    if (last == lane_ranges->rend() || last->lane.given_up()) continue;
    const std::string lost = LostPlace(*last, hub, facts, options.compacted);
    if (lost.empty()) continue;
    all_well = false;
    const std::string problem = fmt::format("partition {}: {}", facts.id, lost);
    if (options.on_gap == config::OnGap::kContinue) {
      findings.Warn("position", problem, "The relay records the loss, and goes on.");
    } else {
      findings.Fail(
          "position", problem,
          fmt::format("forebay partition reset {} {} --to earliest", source.name, facts.id));
    }
  }
  if (all_well) findings.Pass("position", "the hub still has the next event of each partition");
}

void CheckHub(const config::Config& config, const config::Source& source, Findings& findings) {
  config::EventHubs options = std::get<config::EventHubs>(source.input);
  options.operation_timeout = std::min(options.operation_timeout, kCheckTimeout);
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
  if (!findings.CheckConnection(eventhubs::EndpointOf(options),
                                R"(With only port 443, set transport = "websocket".)"))
    return;
  const Result<relay::HubFacts> hub = eventhubs::DescribeHub(options);
  const bool absent = hub.status().code() == Code::kNotFound;
  if (!findings.Judge("credential", absent ? Ok() : hub.status(), "accepted")) return;
  const std::int64_t partitions = hub.ok() ? std::ssize(hub->partitions) : 0;
  if (!findings.Judge("hub", hub.status(),
                      options.access.hub + " has " + Counted(partitions, "partition")) ||
      partitions == 0) {
    return;
  }
  findings.Judge("listening", eventhubs::TryListening(options, hub->partitions.front().id),
                 "allowed in group " + options.consumer_group);
  CheckPositions(config, source, options, *hub, findings);
}

void CheckQueue(config::Queue options, Findings& findings) {
  options.operation_timeout = kCheckTimeout;
  if (!options.access.key.get().key.empty()) {
    findings.Warn("key", "an account key opens the whole storage account",
                  "Use a SAS for this queue with the permissions p and u.");
  }
  if (!findings.CheckConnection(net::EndpointOf(options.access.endpoint, options.route))) return;
  const Status tried = queue::Client(options).TryRights();
  const bool absent = tried.code() == Code::kNotFound;
  if (findings.Judge("credential", absent ? Ok() : tried, "may update and delete messages")) {
    findings.Judge("queue", tried, options.name);
  }
}

void CheckListener(const config::Wal& wal, const config::Http& options, Findings& findings) {
  using Lock = storage::FolderLock;
  const std::string address = net::HostAndPort(options.listen.host, options.listen.port);
  const bool running =
      Lock::Take(wal.path, Lock::User::kReader, 0ms).status().code() == Code::kAborted;
  const auto server = net::HttpServer::Start({.host = options.listen.host,
                                              .port = running ? 0 : options.listen.port,
                                              .certificate_file = options.certificate_file,
                                              .key_file = options.key_file},
                                             {[](const auto& /*request*/, const auto& respond) {
                                               respond(net::Refusal(503, "not yet"));
                                             }});
  findings.Judge(
      "listener", server.status(), address + (running ? ", the relay's" : " is free"),
      "Give `listen` a free port on an address of this machine, and check the key pair.");
  if (options.certificate_file.empty() && !net::IsLoopback(options.listen.host)) {
    findings.Warn("TLS", "tokens and events cross the network in the clear",
                  "Set certificate_file and key_file.");
  }
}

}  // namespace

void CheckIntake(const config::Config& config, const config::Source& source, Findings& findings) {
  findings.Begin("source " + source.name);
  if (const auto* queue = std::get_if<config::Queue>(&source.input)) {
    CheckQueue(*queue, findings);
  } else if (const auto* http = std::get_if<config::Http>(&source.input)) {
    CheckListener(config.wal, *http, findings);
  } else {
    CheckHub(config, source, findings);
  }
}

}  // namespace forebay::cli
