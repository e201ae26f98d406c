// The births that a Sparkplug-aware broker had retained when this connection subscribed. Each was
// then the latest of its node or device. The caller drops those that a later event may have
// outdated. Keys are those of SparkplugTopic. For one thread.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "sources/mqtt/messages/message.h"

namespace forebay::mqtt {

class Certificates {
 public:
  struct Certificate {
    std::uint64_t born_at_ms = 0;  // by the node's clock, like every time here
    std::string summary;           // for Births
  };

  explicit Certificates(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  // For a message under kCertificatesRoot.
  void OnMessage(const MqttMessage& message);
  // Gives up the certificate of `key`, if it is dated from `earliest_ms` to `latest_ms`.
  std::optional<Certificate> Take(const std::string& key, std::uint64_t earliest_ms,
                                  std::uint64_t latest_ms);
  // For a node's key, it drops those of its devices too.
  void Drop(const std::string& key);
  void Clear();

 private:
  const std::size_t max_bytes_;
  std::map<std::string, Certificate> by_key_;
  std::size_t bytes_ = 0;  // of all that this connection has brought
};

}  // namespace forebay::mqtt
