// Follows each Sparkplug node: its seq, and whether its births are still in force. A birth names
// aliases only while nothing suggests that a later one was missed. For one thread.
//
// Aliases are resolved as messages arrive, and the names are stored with each message. So a message
// keeps its names however long it waits, and wherever it is exported to.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sources/mqtt/messages/births.h"
#include "sources/mqtt/messages/certificates.h"
#include "sources/mqtt/messages/rebirths.h"
#include "sources/mqtt/messages/seq_order.h"

namespace forebay::mqtt {

class Nodes {
 public:
  struct Options {
    std::vector<std::string> filters;
    std::size_t max_bytes = 0;                 // each for births, nodes and certificates
    std::optional<Duration> rebirth_interval;  // for each node; nothing to ask for none
  };
  struct Gap {
    std::string node;  // GROUP/NODE
    int at_least = 0;
    std::int64_t from_us = 0;  // when the messages around it arrived
    std::int64_t to_us = 0;
  };
  // What has come of the messages since the last TakeNews.
  struct News {
    std::vector<storage::Mutation> memos;  // to be stored with those messages, or after them
    std::vector<Gap> gaps;                 // to be recorded before the memos are stored
    std::int64_t unresolved_aliases = 0;
    std::int64_t unknown_signs = 0;
    bool out_of_room = false;
  };
  // Is given each message that is ready to be stored, with `known` filled in.
  using Output = std::function<void(const MqttMessage&)>;

  Nodes(const relay::SourceState& state, const Clock& clock, Options options, Output output);
  // Call it first.
  Status Load();

  // Takes any message. Only a Sparkplug message at QoS 0 may reach the output later than this call.
  void OnMessage(MqttMessage message);
  void OnCertificate(const MqttMessage& message) { certificates_.OnMessage(message); }
  // Call it often. It puts out the messages that have waited long enough for earlier ones.
  void Step() { StopWaiting(clock_.Now() - SeqOrder::kLongestWait); }
  // Puts out all that wait.
  void StopWaiting() { StopWaiting(kNever); }
  // The same. From here on, births may be missed.
  void OnDisconnected();

  News TakeNews();
  Rebirths& rebirths() { return rebirths_; }

 private:
  // How many of a node's messages the filters bring.
  enum class Coverage {
    kAll,
    kSomeTopics,  // so gaps in seq mean nothing
    kShared,      // a gap is no loss, but another client may have been given a birth
  };
  struct Node {
    Coverage coverage = Coverage::kAll;
    SeqOrder order;
    std::uint64_t born_at_ms = 0;  // by its own clock
    std::optional<Instant> birth_came_at;
    std::optional<std::uint64_t> bd_seq;
    std::int64_t heard_at_us = 0;
    bool sent_data = false;   // since its last birth, or that of a device
    bool was_away = true;     // none of its messages has had its turn on this connection
    bool unverified = false;  // its births rest on a seq that went on across an absence
    bool certified = false;   // its birth came from a certificate of this connection
    bool lacks_room = false;  // for its births, so a rebirth would not help
  };
  using Entry = std::map<std::string, Node>::value_type;

  Entry& Find(const std::string& node_key);
  Coverage CoverageOf(const std::string& node_key) const;
  bool Receives(const std::string& filter) const;
  void MakeRoom();
  void Order(Entry& entry, const SparkplugTopic& topic, const sparkplug::Payload& payload,
             MqttMessage& message);
  void StopWaiting(Instant arrived_by);
  // `parsed` saves parsing again, where there can be only one turn.
  void TakeTurns(Entry& entry, std::vector<SeqOrder::Turn> turns,
                 const sparkplug::Payload* parsed = nullptr);
  void OnGap(Entry& entry, int missed);
  void Follow(Entry& entry, const SparkplugTopic& topic, const sparkplug::Payload& payload);
  void OnNodeDeath(Entry& entry, const sparkplug::Payload& payload);
  void UseCertificates(Entry& entry, const std::string& key, std::uint64_t sent_at_ms);
  // `entry` is null to use no birth.
  void PutOut(Entry* entry, MqttMessage& message, const sparkplug::Payload& payload);
  void Void(const std::string& key);

  const relay::StateTopic memos_;
  const Clock& clock_;
  const Options options_;
  const Output output_;
  Births births_;
  Certificates certificates_;
  Rebirths rebirths_;
  std::map<std::string, Node> nodes_;  // by node_key
  std::size_t nodes_bytes_ = 0;
  std::set<std::string> waiting_;  // nodes that have messages waiting
  std::size_t waiting_bytes_ = 0;  // of all messages that have had to wait since none did
  std::set<std::string> changed_;  // nodes whose memos are out of date
  News news_;
};

}  // namespace forebay::mqtt
