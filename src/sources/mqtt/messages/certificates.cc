#include "sources/mqtt/messages/certificates.h"

#include "formats/sparkplug/sparkplug.pb.h"
#include "sources/mqtt/messages/births.h"

namespace forebay::mqtt {

void Certificates::OnMessage(const MqttMessage& message) {
  constexpr std::size_t kOverheadBytes = 128;
  const auto topic =
      ParseSparkplugTopic(std::string_view(message.topic).substr(kCertificatesRoot.size()));
  if (!topic || !topic->is_birth()) return;
  const std::string key = topic->key();
  // One that is not marked as retained tells of a birth just now, which comes by itself.
  if (!message.retained) return Drop(key);
  sparkplug::Payload birth;
  if (!ParseSparkplugPayload(message.body, birth).ok() || birth.timestamp() == 0) return;
  std::string summary = SummariseBirth(key, birth);
  bytes_ += summary.size() + kOverheadBytes;
  if (bytes_ <= max_bytes_) by_key_[key] = {birth.timestamp(), std::move(summary)};
}

std::optional<Certificates::Certificate> Certificates::Take(const std::string& key,
                                                            std::uint64_t earliest_ms,
                                                            std::uint64_t latest_ms) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || found->second.born_at_ms < earliest_ms ||
      found->second.born_at_ms > latest_ms)
    return std::nullopt;
  return std::move(by_key_.extract(found).mapped());
}

void Certificates::Drop(const std::string& key) {
  for (auto old = by_key_.lower_bound(key); old != by_key_.end() && KeyIncludes(key, old->first);)
    old = by_key_.erase(old);
}

void Certificates::Clear() {
  by_key_.clear();
  bytes_ = 0;
}

}  // namespace forebay::mqtt
