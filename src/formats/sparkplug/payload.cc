#include "formats/sparkplug/payload.h"

#include <algorithm>

#include "base/text.h"
#include "base/unzip.h"
#include "formats/sparkplug/sparkplug.pb.h"

namespace forebay::sparkplug {
namespace {

// A parsed payload takes many times its size in memory.
constexpr std::size_t kMaxPayloadBytes = 4 << 20;
constexpr int kMaxMetrics = 40'000;

Status Parse(std::string_view body, Payload& payload) {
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

Status ParseSparkplugPayload(std::string_view body, Payload& payload) {
  RETURN_IF_ERROR(Parse(body, payload));
  if (payload.uuid() != "SPBV1.0_COMPRESSED") return Ok();
  const bool gzip = std::ranges::any_of(payload.metrics(), [](const Metric& metric) {
    return metric.name() == "algorithm" && EqualIgnoringCase(metric.string_value(), "gzip");
  });
  const Result<std::string> inner =
      Unzip(gzip ? Compression::kGzip : Compression::kDeflate, payload.body(), kMaxPayloadBytes);
  return inner.ok() ? Parse(*inner, payload)
                    : Invalid("the compressed Sparkplug payload is broken, or too large");
}

bool HasMembersToSplit(const Metric& metric) {
  return !metric.is_null() && !metric.instance().is_definition() &&
         !metric.instance().metrics().empty();
}

}  // namespace forebay::sparkplug
