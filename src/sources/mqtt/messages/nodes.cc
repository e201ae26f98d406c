#include "sources/mqtt/messages/nodes.h"

#include <algorithm>
#include <sstream>

#include "base/crypto.h"
#include "formats/sparkplug/sparkplug.pb.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt {
namespace {

constexpr std::size_t kNodeOverheadBytes = 128;
constexpr std::size_t kMostWaitingBytes = 8 << 20;

// One that cannot be read is empty. As a birth, it then still makes the earlier one void.
sparkplug::Payload PayloadOf(const MqttMessage& message) {
  sparkplug::Payload payload;
  if (!ParseSparkplugPayload(message.body, payload).ok()) payload.Clear();
  return payload;
}

std::optional<std::uint64_t> BdSeqOf(const sparkplug::Payload& payload) {
  for (const sparkplug::Metric& metric : payload.metrics()) {
    if (metric.name() == "bdSeq")
      return metric.has_int_value() ? metric.int_value() : metric.long_value();
  }
  return std::nullopt;
}

}  // namespace

Nodes::Nodes(const relay::SourceState& state, const Clock& clock, Options options, Output output)
    : memos_(state.Open("nodes")),
      clock_(clock),
      options_(std::move(options)),
      output_(std::move(output)),
      births_(state, options_.max_bytes),
      certificates_(options_.max_bytes),
      rebirths_(clock, options_.rebirth_interval) {}

// A node's memo vouches for its births by their digest. Births with no such memo, or with one from
// another time as after a salvage, have no seq that could show them to be current.
Status Nodes::Load() {
  RETURN_IF_ERROR(births_.Load());
  std::set<std::string> vouched_for;
  RETURN_IF_ERROR(memos_.ForEach([&](const storage::Memo& memo) {
    const std::size_t key_at = memo.value.find('\n') + 1;
    const std::string key = memo.value.substr(key_at);
    std::istringstream fields(memo.value.substr(0, key_at));
    int next = 0;
    std::uint64_t digest = 0;
    Node& node = Find(key).second;
    fields >> next >> node.sent_data >> node.born_at_ms >> node.heard_at_us >> digest;
    if (fields && next >= 0) node.order = SeqOrder(next);
    if (fields && digest == births_.DigestOf(key)) vouched_for.insert(key);
  }));
  for (const std::string& key : births_.Keys()) {
    if (!vouched_for.contains(key.substr(0, key.rfind('/') + 1))) births_.Forget(key);
  }
  return Ok();
}

Nodes::News Nodes::TakeNews() {
  news_.memos = births_.TakeMemos();
  for (const std::string& key : std::exchange(changed_, {})) {
    const auto found = nodes_.find(key);
    if (found == nodes_.end()) {
      news_.memos.push_back(memos_.Delete(storage::Memos::NameOf(key)));
      continue;
    }
    const Node& node = found->second;
    news_.memos.push_back(
        memos_.Put({storage::Memos::NameOf(key),
                    fmt::format("{} {:d} {} {} {}\n{}", node.order.next() ? *node.order.next() : -1,
                                node.sent_data, node.born_at_ms, node.heard_at_us,
                                births_.DigestOf(key), key)}));
  }
  return std::exchange(news_, {});
}

Nodes::Entry& Nodes::Find(const std::string& node_key) {
  const auto [entry, is_new] = nodes_.try_emplace(node_key);
  if (is_new) {
    entry->second.coverage = CoverageOf(node_key);
    nodes_bytes_ += node_key.size() + kNodeOverheadBytes;
  }
  return *entry;
}

bool Nodes::Receives(const std::string& filter) const {
  return std::ranges::any_of(options_.filters, [&](const std::string& ours) {
    return !IsShared(ours) && Covers(ours, filter);
  });
}

Nodes::Coverage Nodes::CoverageOf(const std::string& node_key) const {
  Coverage coverage = Coverage::kAll;
  for (const std::string_view type : {"NBIRTH", "NDATA", "DBIRTH", "DDATA", "DDEATH"}) {
    const std::string topics = TopicOf(type.starts_with('D') ? node_key + "+" : node_key, type);
    if (Receives(topics)) continue;
    coverage = Coverage::kSomeTopics;
    for (const std::string& filter : options_.filters) {
      if (type.ends_with("BIRTH") && IsShared(filter) && Overlap(filter, topics))
        return Coverage::kShared;
    }
  }
  return coverage;
}

// Forgets the nodes that have been silent longest.
void Nodes::MakeRoom() {
  StopWaiting(kNever);
  std::multimap<std::int64_t, std::string> by_age;
  for (const auto& [key, node] : nodes_) by_age.emplace(node.heard_at_us, key);
  for (const auto& [heard_at_us, key] : by_age) {
    if (nodes_bytes_ <= options_.max_bytes / 4 * 3) break;
    nodes_bytes_ -= key.size() + kNodeOverheadBytes;
    nodes_.erase(key);
    Void(key);
    rebirths_.Cancel(key);
    changed_.insert(key);
  }
  news_.out_of_room = true;
}

void Nodes::OnMessage(MqttMessage message) {
  const std::optional<SparkplugTopic> topic = ParseSparkplugTopic(message.topic);
  if (!topic || topic->is_state()) return output_(message);
  const sparkplug::Payload payload = PayloadOf(message);
  // A retained message may be of any age.
  if (message.retained) return PutOut(nullptr, message, payload);
  if (nodes_bytes_ > options_.max_bytes) MakeRoom();
  if (waiting_bytes_ > kMostWaitingBytes) StopWaiting(kNever);
  Entry& entry = Find(topic->node_key());
  Node& node = entry.second;
  // Commands come from hosts, and a node's death from the broker. Neither is numbered by the node.
  if (topic->type.ends_with("CMD")) {
    const bool in_doubt = node.was_away || !node.order.waiting().empty();
    return PutOut(in_doubt ? nullptr : &entry, message, payload);
  }
  changed_.insert(entry.first);
  if (topic->type == "NDEATH") {
    TakeTurns(entry, node.order.GiveUp());
    // It may be of another birth than the one in force, so it gets no names.
    PutOut(nullptr, message, payload);
    return OnNodeDeath(entry, payload);
  }
  // Across an absence, only seq can show that no birth was missed. It shows nothing when the last
  // message was a birth, or when it repeats, since after another birth it could be just the same.
  const bool numbered = payload.has_seq() && node.coverage != Coverage::kSomeTopics;
  if (node.was_away && !(numbered && node.sent_data && node.order.next() &&
                         static_cast<std::uint8_t>(payload.seq() + 1) != *node.order.next()))
    births_.Forget(entry.first);
  if (numbered) return Order(entry, *topic, payload, message);
  TakeTurns(entry, node.order.GiveUp());
  // Data that cannot be read has had a seq all the same. If it had none, the next one is a repeat.
  if (const auto next = node.order.next(); next && topic->type.ends_with("DATA") && !node.was_away)
    node.order = SeqOrder(*next + 1);
  if (node.coverage == Coverage::kShared) Void(entry.first);
  if (node.coverage == Coverage::kSomeTopics || topic->type == "NBIRTH") node.order = SeqOrder();
  Follow(entry, *topic, payload);
  PutOut(&entry, message, payload);
}

void Nodes::Order(Entry& entry, const SparkplugTopic& topic, const sparkplug::Payload& payload,
                  MqttMessage& message) {
  SeqOrder& order = entry.second.order;
  const std::size_t waited = order.waiting().size();
  SeqOrder::Item item{.seq = static_cast<std::uint8_t>(payload.seq()),
                      .sent_at_ms = payload.timestamp(),
                      .is_node_birth = topic.type == "NBIRTH",
                      .is_device_birth = topic.type == "DBIRTH",
                      .arrived_at = clock_.Now()};
  item.message = std::move(message);
  std::vector<SeqOrder::Turn> turns = order.Add(std::move(item));
  TakeTurns(entry, std::move(turns), waited == 0 ? &payload : nullptr);
  if (order.waiting().empty()) return;
  waiting_.insert(entry.first);
  SeqOrder::Item& last = order.waiting().back();
  waiting_bytes_ += last.message.body.size() + last.message.topic.size();
  // One that is about to be acknowledged must be stored now, so it gets no names. It waits all the
  // same, for what it says of the node.
  if (last.message.qos > 0 && !std::exchange(last.is_stored, true))
    PutOut(nullptr, last.message, payload);
}

void Nodes::StopWaiting(Instant arrived_by) {
  for (auto key = waiting_.begin(); key != waiting_.end();) {
    Entry& entry = Find(*key);
    TakeTurns(entry, entry.second.order.GiveUp(arrived_by));
    key = entry.second.order.waiting().empty() ? waiting_.erase(key) : std::next(key);
  }
  if (waiting_.empty()) waiting_bytes_ = 0;
}

void Nodes::OnDisconnected() {
  StopWaiting(kNever);
  certificates_.Clear();
  for (auto& [key, node] : nodes_) {
    node.was_away = true;
    node.certified = false;
    node.bd_seq.reset();
    node.order.ForgetTimes();
  }
}

void Nodes::TakeTurns(Entry& entry, std::vector<SeqOrder::Turn> turns,
                      const sparkplug::Payload* parsed) {
  for (SeqOrder::Turn& turn : turns) {
    changed_.insert(entry.first);
    MqttMessage& message = turn.item.message;
    sparkplug::Payload own;
    const sparkplug::Payload& payload = parsed != nullptr ? * parsed : own = PayloadOf(message);
    const SparkplugTopic topic = *ParseSparkplugTopic(message.topic);
    if (turn.missed > 0) OnGap(entry, turn.missed);
    if (!turn.late) Follow(entry, topic, payload);
    if (turn.late && topic.is_birth()) Void(topic.key());
    if (!turn.item.is_stored) PutOut(turn.late ? nullptr : &entry, message, payload);
  }
}

// What was missed may have been a birth.
void Nodes::OnGap(Entry& entry, int missed) {
  auto& [key, node] = entry;
  // The certificates are younger than what was missed during an absence.
  node.was_away ? births_.Forget(key) : Void(key);
  node.certified = false;
  if (node.coverage != Coverage::kAll) return;
  news_.gaps.push_back(
      {key.substr(0, key.size() - 1), missed, node.heard_at_us, clock_.WallMicros()});
  rebirths_.Want(key);
}

// Takes note of a message whose turn has come.
void Nodes::Follow(Entry& entry, const SparkplugTopic& topic, const sparkplug::Payload& payload) {
  auto& [node_key, node] = entry;
  const std::string key = topic.key();
  node.unverified |= std::exchange(node.was_away, false);
  node.heard_at_us = clock_.WallMicros();
  node.sent_data = !topic.is_birth();
  if (topic.type != "NBIRTH" && node.coverage == Coverage::kAll)
    UseCertificates(entry, key, payload.timestamp());
  if (topic.type == "DDEATH" || topic.is_birth()) Void(key);
  if (topic.is_birth() && !births_.Remember(key, SummariseBirth(key, payload))) {
    news_.out_of_room = true;
    node.lacks_room = true;
  } else if (topic.type == "NBIRTH") {
    node.lacks_room = false;
  }
  if (topic.type != "NBIRTH") return;
  // If a birth comes just after a later one, data may be of either.
  const Instant now = clock_.Now();
  if (node.birth_came_at && now < *node.birth_came_at + SeqOrder::kLongestWait &&
      payload.timestamp() < node.born_at_ms)
    Void(key);
  node.birth_came_at = now;
  node.born_at_ms = payload.timestamp();
  node.bd_seq = BdSeqOf(payload);
  node.unverified = node.certified = false;
  rebirths_.Cancel(node_key);
}

void Nodes::OnNodeDeath(Entry& entry, const sparkplug::Payload& payload) {
  // The will of a node's last connection can come after the birth of its next one.
  const std::optional<std::uint64_t> died = BdSeqOf(payload);
  if (died && entry.second.bd_seq && (*died + 1) % 256 == *entry.second.bd_seq % 256) return;
  Void(entry.first);
  rebirths_.Cancel(entry.first);
  // Its clock may start anew.
  entry.second.birth_came_at.reset();
  entry.second.order.ForgetTimes();
}

// A certificate describes only messages that were sent after it. A node's must be no older than the
// last birth that was seen, and a device's no older than its node's.
void Nodes::UseCertificates(Entry& entry, const std::string& key, std::uint64_t sent_at_ms) {
  auto& [node_key, node] = entry;
  if (const auto own = certificates_.Take(node_key, node.born_at_ms, sent_at_ms)) {
    node.born_at_ms = own->born_at_ms;
    node.certified = true;
    node.unverified = false;
    births_.Remember(node_key, own->summary);
  }
  if (!node.certified) return;
  if (const auto devices = certificates_.Take(key, node.born_at_ms, sent_at_ms))
    births_.Remember(key, devices->summary);
}

void Nodes::PutOut(Entry* entry, MqttMessage& message, const sparkplug::Payload& payload) {
  const SparkplugTopic topic = *ParseSparkplugTopic(message.topic);
  Births::Resolution resolution = births_.Resolve(entry != nullptr ? topic.key() : "", payload);
  news_.unresolved_aliases += resolution.unresolved_aliases;
  news_.unknown_signs += resolution.unknown_signs;
  if (resolution.used_birth) message.known = std::move(resolution.known);
  output_(message);
  if (entry == nullptr || !topic.type.ends_with("DATA")) return;
  auto& [node_key, node] = *entry;
  // One time in 256, seq goes on by chance across a missed birth. A new birth settles that.
  const bool in_doubt = resolution.used_birth && std::exchange(node.unverified, false);
  const bool lacks_birth = resolution.unresolved_aliases + resolution.unknown_signs > 0;
  if ((!in_doubt && !lacks_birth) || node.lacks_room ||
      !Receives(TopicOf(topic.key(), topic.device.empty() ? "NBIRTH" : "DBIRTH")))
    return;
  in_doubt ? rebirths_.Want(node_key) : rebirths_.WantPatiently(node_key);
}

void Nodes::Void(const std::string& key) {
  births_.Forget(key);
  certificates_.Drop(key);
}

}  // namespace forebay::mqtt
