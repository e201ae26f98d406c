#include "sources/mqtt/sparkplug.h"

#include <algorithm>

#include "base/text.h"
#include "base/unzip.h"
#include "sources/mqtt/sparkplug.pb.h"

namespace forebay::mqtt {
namespace {

// A parsed payload takes many times its size in memory.
constexpr std::size_t kMaxPayloadBytes = 4 << 20;
constexpr int kMaxMetrics = 40'000;

Status Parse(std::string_view body, sparkplug::Payload& payload) {
  if (body.size() > kMaxPayloadBytes)
    return Fail(Code::kInvalidArgument, "the Sparkplug payload is over {}",
                FormatBytes(kMaxPayloadBytes));
  if (!payload.ParseFromArray(body.data(), static_cast<int>(body.size())))
    return Invalid("the body is not a Sparkplug B payload");
  if (payload.metrics_size() > kMaxMetrics)
    return Fail(Code::kInvalidArgument, "the Sparkplug payload has over {} metrics", kMaxMetrics);
  return Ok();
}

}  // namespace

std::optional<SparkplugTopic> ParseSparkplugTopic(std::string_view topic) {
  if (!topic.starts_with(kSparkplugRoot)) return std::nullopt;
  const auto levels = Split(topic, '/');
  if (levels.size() == 3 && levels[1] == "STATE")
    return SparkplugTopic{.type = levels[1], .node = levels[2]};
  if (levels.size() != 4 && levels.size() != 5) return std::nullopt;
  return SparkplugTopic{levels[1], levels[2], levels[3], levels.size() == 5 ? levels[4] : ""};
}

bool KeyIncludes(std::string_view key, std::string_view other) {
  return key.ends_with('/') ? other.starts_with(key) : other == key;
}

std::string TopicOf(std::string_view key, std::string_view type) {
  if (key.ends_with('/')) key.remove_suffix(1);
  const std::size_t group_end = std::min(key.find('/'), key.size());
  return fmt::format("{}{}/{}{}", kSparkplugRoot, key.substr(0, group_end), type,
                     key.substr(group_end));
}

Status ParseSparkplugPayload(std::string_view body, sparkplug::Payload& payload) {
  RETURN_IF_ERROR(Parse(body, payload));
  if (payload.uuid() != "SPBV1.0_COMPRESSED") return Ok();
  const bool gzip = std::ranges::any_of(payload.metrics(), [](const sparkplug::Metric& metric) {
    return metric.name() == "algorithm" && EqualIgnoringCase(metric.string_value(), "gzip");
  });
  const Result<std::string> inner =
      Unzip(gzip ? Compression::kGzip : Compression::kDeflate, payload.body(), kMaxPayloadBytes);
  return inner.ok() ? Parse(*inner, payload)
                    : Invalid("the compressed Sparkplug payload is broken, or too large");
}

bool HasMembersToSplit(const sparkplug::Metric& metric) {
  return !metric.is_null() && !metric.instance().is_definition() &&
         !metric.instance().metrics().empty();
}

}  // namespace forebay::mqtt
