#include "sources/mqtt/births.h"

#include "base/crypto.h"
#include "sources/mqtt/sparkplug.pb.h"

namespace forebay::mqtt {
namespace {

constexpr std::size_t kMaxNodes = 20'000;
constexpr std::size_t kBirthOverheadBytes = 64;
// A message that repeats aliases could otherwise grow far past what a block holds.
constexpr std::size_t kMaxNamesBytes = 8 << 20;
// A birth is large, and a plant's network may be slow.
constexpr Duration kBetweenAnyRequests = 1s;
constexpr std::uint32_t kBooleanType = 11;

std::uint64_t MemoName(const std::string& key) { return storage::Memos::NameOf(Digest(key)); }

}  // namespace

Births::Births(const std::string& source, const Clock& clock, Options options)
    : memos_(Digest("births of " + source)), clock_(clock), options_(options) {}

Status Births::Load(const storage::LogReader& reader) {
  return memos_.ForEach(reader, [this](const storage::Memo& memo) {
    if (sparkplug::Payload summary; summary.ParseFromString(memo.value)) Remember(summary);
  });
}

// A summary has the names, aliases and types of a birth, and its key as the uuid.
void Births::Remember(const sparkplug::Payload& summary) {
  Birth& birth = births_[summary.uuid()];
  bytes_ += birth.bytes = summary.ByteSizeLong() + kBirthOverheadBytes;
  for (const sparkplug::Metric& metric : summary.metrics()) {
    const auto type = static_cast<std::uint8_t>(metric.datatype());
    birth.types_by_name[metric.name()] = type;
    if (!metric.has_alias()) continue;
    // An alias that a birth gives to two metrics names neither.
    const auto [known, is_new] =
        birth.by_alias.try_emplace(metric.alias(), KnownMetric{metric.name(), type});
    if (!is_new && known->second.name != metric.name()) known->second = {};
  }
}

void Births::OnMessage(MqttMessage& message) {
  const std::optional<SparkplugTopic> topic = ParseSparkplugTopic(message.topic);
  if (!topic || topic->is_state()) return;
  const std::string node_key = fmt::format("{}/{}/", topic->group, topic->node);
  const std::string key = node_key + std::string(topic->device);
  sparkplug::Payload payload;
  // A birth that cannot be read still makes the earlier one void.
  if (!ParseSparkplugPayload(message.body, payload).ok()) payload.Clear();
  if (topic->is_birth()) OnBirth(key, *topic, payload);
  const bool resolved = topic->is_birth() || Resolve(key, payload, message);
  // Commands come from hosts, and a node's death from the broker.
  if (topic->type.ends_with("CMD") || topic->type == "NDEATH") return;
  if (nodes_.size() > kMaxNodes) nodes_.clear();
  Node& node = nodes_[std::hash<std::string>()(node_key)];
  // What was missed may have been a birth.
  if (!FollowSeq(node, *topic, payload) || !resolved) AskForRebirth(node, *topic);
}

void Births::OnBirth(const std::string& key, const SparkplugTopic& topic,
                     const sparkplug::Payload& payload) {
  // A node's birth makes those of its devices void too.
  for (auto old = births_.lower_bound(key);
       old != births_.end() &&
       (topic.device.empty() ? old->first.starts_with(key) : old->first == key);
       old = births_.erase(old)) {
    bytes_ -= old->second.bytes;
    news_.memos.push_back(memos_.Delete(MemoName(old->first)));
  }
  sparkplug::Payload summary;
  summary.set_uuid(key);
  for (const sparkplug::Metric& metric : payload.metrics()) {
    sparkplug::Metric& kept = *summary.add_metrics();
    kept.set_name(metric.name());
    kept.set_datatype(metric.datatype());
    if (metric.has_alias()) kept.set_alias(metric.alias());
  }
  if (bytes_ + summary.ByteSizeLong() > options_.max_bytes) {
    news_.out_of_room = true;
    return;
  }
  Remember(summary);
  news_.memos.push_back(memos_.Put({MemoName(key), summary.SerializeAsString()}));
}

bool Births::Resolve(const std::string& key, const sparkplug::Payload& payload,
                     MqttMessage& message) {
  static const Birth kNone;
  const auto found = births_.find(key);
  const Birth& birth = found == births_.end() ? kNone : found->second;
  const std::int64_t unresolved_before = news_.unresolved_aliases;
  std::size_t bytes = 0;
  for (const sparkplug::Metric& metric : payload.metrics()) {
    KnownMetric& known = message.known.emplace_back();
    if (!metric.name().empty()) {
      if (const auto type = birth.types_by_name.find(metric.name());
          type != birth.types_by_name.end())
        known.type = type->second;
      continue;
    }
    if (const auto named = birth.by_alias.find(metric.alias());
        metric.has_alias() && named != birth.by_alias.end() && bytes < kMaxNamesBytes)
      known = named->second;
    bytes += known.name.size();
    news_.unresolved_aliases += known.name.empty() ? 1 : 0;
  }
  return news_.unresolved_aliases == unresolved_before;
}

bool Births::FollowSeq(Node& node, const SparkplugTopic& topic, const sparkplug::Payload& payload) {
  if (!payload.has_seq()) return true;
  const std::optional<std::uint64_t> expected =
      std::exchange(node.next_seq, (payload.seq() + 1) % 256);
  if (topic.type == "NBIRTH" || expected.value_or(payload.seq()) == payload.seq()) return true;
  ++news_.sequence_gaps;
  return false;
}

void Births::AskForRebirth(Node& node, const SparkplugTopic& topic) {
  const Instant now = clock_.Now();
  if (!options_.rebirth_interval || now < node.may_ask_at || now < may_ask_any_at_) return;
  node.may_ask_at = now + *options_.rebirth_interval;
  may_ask_any_at_ = now + kBetweenAnyRequests;
  sparkplug::Payload command;
  command.set_timestamp(clock_.WallMicros() / 1000);
  sparkplug::Metric& metric = *command.add_metrics();
  metric.set_name("Node Control/Rebirth");
  metric.set_datatype(kBooleanType);
  metric.set_boolean_value(true);
  news_.rebirth_requests.push_back(
      {fmt::format("spBv1.0/{}/NCMD/{}", topic.group, topic.node), command.SerializeAsString()});
}

}  // namespace forebay::mqtt
