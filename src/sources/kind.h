// All that the rest of the program knows of a kind of source. A kind is one folder that fills in a
// Kind, and one line in app/registry.cc.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/pool.h"
#include "config/config.h"
#include "relay/context.h"
#include "relay/intake/hub_link.h"
#include "relay/intake/producer.h"
#include "relay/intake/source.h"
#include "rows/envelope.h"
#include "sources/findings.h"

namespace forebay::relay {
class Checkpointer;
class Ownership;
}  // namespace forebay::relay

namespace forebay::sources {

// What a running source may use.
struct Services {
  relay::Context context;
  relay::Checkpointer& checkpointer;
  relay::Ownership* ownership;             // null unless the source takes leases
  const std::vector<config::Source>& all;  // of the config
  Pool& pool;                              // for steps that never wait for the network
};

// What `forebay check` knows of the relay on this machine.
struct LocalRelay {
  bool running = false;
  std::vector<storage::Lane> lanes;  // of the source being checked
};

// From `forebay send`. Empty text means that it was not given.
struct SendOptions {
  std::string connection_string;
  std::string default_connection_string;  // it may be meant for a source of another kind
  std::string partition;
  std::string partition_key;
  std::string topic;
};

struct Kind {
  config::SourceKind config;
  rows::MakeEnvelope envelope = nullptr;

  // No remote service needs to be up.
  Result<std::unique_ptr<relay::Source>> (*start)(const Services& services,
                                                  const config::Source& source) = nullptr;
  // Tests the way to the source. It takes no event, and disturbs no running relay.
  void (*check)(const config::Source& source, const LocalRelay& local,
                Findings& findings) = nullptr;
  Result<std::unique_ptr<relay::Producer>> (*producer)(const config::Source& source,
                                                       const SendOptions& options) = nullptr;
  // Asks where a partition begins and ends; if none is named, each of them. Null for a kind that
  // has no partitions.
  Result<relay::HubFacts> (*describe)(const config::Source& source, const std::string& partition,
                                      std::optional<relay::TimeSearch> search) = nullptr;
  bool has_topics = false;
  // Those of Memos::Of under which its sources store memos, so that they can go with the source.
  std::vector<std::string_view> memo_topics;
};

// Where a source's events come from. A kind with no partitions has the partition "0".
inline storage::Origin OriginOf(const config::Source& source, std::string partition = "") {
  return {source.name, source.rows.kind, source.scope, std::move(partition)};
}

}  // namespace forebay::sources
