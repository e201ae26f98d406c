// What each Sparkplug node and device said at its latest birth.
//
// Aliases are resolved as messages arrive, and the names are stored with each message. So a message
// keeps its names however long it waits, and wherever it is exported to. For one thread.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "sources/mqtt/message.h"
#include "sources/mqtt/sparkplug.h"
#include "storage/log/memos.h"

namespace forebay::mqtt {

class Births {
 public:
  struct Options {
    std::size_t max_bytes = 0;                 // births past this are not remembered
    std::optional<Duration> rebirth_interval;  // for each node; nothing to ask for none
  };
  // What has come of the messages since the last TakeNews.
  struct News {
    std::vector<storage::Mutation> memos;  // to be stored with those messages
    std::int64_t unresolved_aliases = 0;
    std::int64_t sequence_gaps = 0;
    std::vector<MqttMessage> rebirth_requests;
    bool out_of_room = false;
  };

  Births(const std::string& source, const Clock& clock, Options options);
  // Call it first.
  Status Load(const storage::LogReader& reader);

  // Takes note of a birth, or fills in `known`. It leaves other messages alone.
  void OnMessage(MqttMessage& message);
  News TakeNews() { return std::exchange(news_, {}); }

 private:
  struct Birth {
    std::unordered_map<std::uint64_t, KnownMetric> by_alias;
    std::unordered_map<std::string, std::uint8_t> types_by_name;
    std::size_t bytes = 0;
  };
  struct Node {
    std::optional<std::uint64_t> next_seq;
    Instant may_ask_at;
  };

  void OnBirth(const std::string& key, const SparkplugTopic& topic,
               const sparkplug::Payload& payload);
  void Remember(const sparkplug::Payload& summary);
  // False if an alias is not known.
  bool Resolve(const std::string& key, const sparkplug::Payload& payload, MqttMessage& message);
  // False if a message was missed.
  bool FollowSeq(Node& node, const SparkplugTopic& topic, const sparkplug::Payload& payload);
  void AskForRebirth(Node& node, const SparkplugTopic& topic);

  const storage::Memos memos_;
  const Clock& clock_;
  const Options options_;
  std::map<std::string, Birth> births_;  // by GROUP/NODE/DEVICE, where a node's own has no device
  std::size_t bytes_ = 0;
  std::unordered_map<std::uint64_t, Node> nodes_;  // by a hash of GROUP/NODE/
  Instant may_ask_any_at_;
  News news_;
};

}  // namespace forebay::mqtt
