// All that the rest of the program knows of a kind of source. A kind is one folder that fills in a
// Kind, and one line in app/registry.cc.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/pool.h"
#include "config/config.h"
#include "relay/counter.h"
#include "relay/intake/hub_link.h"
#include "relay/intake/port.h"
#include "relay/intake/producer.h"
#include "relay/intake/source.h"
#include "rows/envelope.h"
#include "sources/findings.h"
#include "sources/heard.h"
#include "sources/listener.h"
#include "sources/setup.h"

namespace forebay::sources {

// What a running source may use. The pool and the listener outlive it.
struct Services {
  relay::Port port;
  Pool& pool;          // for steps that never wait for the network
  Listener* listener;  // as Kind::listen made it; null unless the source has a `listen` address
};

// What `forebay check` knows of the relay on this machine.
struct LocalRelay {
  bool running = false;
  std::vector<storage::Lane> lanes;  // of the source being checked
};

// A flag of `forebay send` that only this kind takes.
struct SendFlag {
  std::string name;  // without its dashes
  std::string help;
  std::string needs;     // what other kinds lack, as in "only KIND has topics"
  std::string excludes;  // an earlier flag of the kind; may be empty
};

// From `forebay send`. Empty text means that it was not given.
struct SendOptions {
  std::string connection_string;
  std::string default_connection_string;     // it may be meant for a source of another kind
  std::map<std::string, std::string> flags;  // has each of the kind's send_flags, by name
};

// Takes the lines of what `forebay browse` lists, the first of which names the columns.
using OnBrowsed = std::function<Status(const std::vector<std::string>& cells)>;

struct Kind {
  config::SourceKind config;
  rows::MakeEnvelope envelope = nullptr;

  // No remote service needs to be up.
  Result<std::unique_ptr<relay::Source>> (*start)(const Services& services,
                                                  const config::Source& source) = nullptr;
  // Tests the way to the source. It takes no event, and disturbs no running relay.
  void (*check)(const config::Source& source, const LocalRelay& local,
                Findings& findings) = nullptr;
  // Null for a kind that the relay must never write to.
  Result<std::unique_ptr<relay::Producer>> (*producer)(const config::Source& source,
                                                       const SendOptions& options) = nullptr;
  // Asks where a partition begins and ends; if none is named, each of them. Null for a kind that
  // has no partitions.
  Result<relay::HubFacts> (*describe)(const config::Source& source, const std::string& partition,
                                      std::optional<relay::TimeSearch> search) = nullptr;
  // True if a source that has left the config, and had this state, is `source` under its old name.
  // May be null.
  bool (*continues)(const config::Source& source, const relay::SourceState& state) = nullptr;
  // Opens the source's `listen` address. Null for a kind that never listens.
  Result<std::unique_ptr<Listener>> (*listen)(const config::Source& source) = nullptr;
  // Collects events for no longer than `span`. Each stays with the source, or with its sender.
  // Null for a kind that has a format of its own, and so needs no mapping.
  Result<Heard> (*overhear)(const config::Source& source, Duration span) = nullptr;
  // Lists the tags that the source could read, below `node` if that is not empty. May be null.
  Status (*browse)(const config::Source& source, const std::string& node,
                   const OnBrowsed& on_line) = nullptr;

  std::string title;  // its name in a sentence
  Setup setup;
  std::vector<SendFlag> send_flags;
  relay::Counters counters;
  // Its keys whose text a support bundle may show. The text of any other key counts as a secret.
  std::vector<std::string> harmless_keys;
};

// Where a source's events come from, but for their partition.
inline storage::Origin OriginOf(const config::Source& source, std::string partition = "") {
  return {source.name, source.rows.kind, source.scope, std::move(partition)};
}

}  // namespace forebay::sources
