// The last retained message of each topic. They are kept in memory, and as memos in the log.
#pragma once

#include <map>
#include <set>

#include "relay/intake/port.h"
#include "sources/mqtt/broker/outbox.h"

namespace forebay::mqtt::broker {

class Retained {
 public:
  Retained(const relay::Port& port, PostOffice& office);
  // Call it first.
  Status Load();

  // The post takes the place of its topic's last one. An empty post only removes that. False if
  // there is no room for it: the topic then has none, and not an outdated one.
  bool Keep(SharedPost post);
  std::vector<SharedPost> Find(std::string_view filter) const;
  void RemoveExpired();

  relay::StateChanges TakeChanges();

 private:
  void Remove(const std::string& topic);

  const relay::StateTopic memos_;
  const Clock& clock_;
  const std::size_t most_bytes_;
  PostOffice& office_;
  std::map<std::string_view, SharedPost> by_topic_;  // each key points into its post
  std::size_t bytes_ = 0;
  std::set<std::string> changed_;
};

}  // namespace forebay::mqtt::broker
