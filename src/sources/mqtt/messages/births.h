// The names, aliases and types that Sparkplug nodes and devices gave at their births. Nodes decides
// which births are still in force. For one thread.
// Keys are those of SparkplugTopic.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "relay/ledger/source_state.h"
#include "sources/mqtt/messages/message.h"
#include "sources/mqtt/messages/sparkplug.h"

namespace forebay::mqtt {

// What there is to remember of a birth: a payload with no values, and `key` as its uuid.
std::string SummariseBirth(const std::string& key, const sparkplug::Payload& birth);

class Births {
 public:
  struct Resolution {
    std::vector<KnownMetric> known;  // as MqttMessage has it
    bool used_birth = false;
    std::int64_t unresolved_aliases = 0;
    std::int64_t unknown_signs = 0;
  };

  Births(const relay::SourceState& state, std::size_t max_bytes);
  // Call it first.
  Status Load();

  // Replaces the birth of that key. False, and it has none, if there is no room.
  bool Remember(const std::string& key, const std::string& summary);
  // For a node's key, it forgets the births of its devices too.
  void Forget(const std::string& key);
  Resolution Resolve(const std::string& key, const sparkplug::Payload& payload) const;

  // Of the births of a node and its devices; 0 if they have none.
  std::uint64_t DigestOf(const std::string& node_key) const;
  std::vector<std::string> Keys() const;
  // The changes since the last call.
  std::vector<storage::Mutation> TakeMemos() { return std::exchange(changes_, {}); }

  // The metrics of a birth, or the members of one template.
  struct Scope;

 private:
  struct Birth {
    std::shared_ptr<const Scope> metrics;
    std::size_t bytes = 0;
    std::uint64_t digest = 0;
  };

  void Index(const std::string& summary);

  const relay::StateTopic memos_;
  const std::size_t max_bytes_;
  std::map<std::string, Birth> births_;
  std::size_t bytes_ = 0;
  std::vector<storage::Mutation> changes_;
};

}  // namespace forebay::mqtt
