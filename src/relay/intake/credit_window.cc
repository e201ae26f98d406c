#include "relay/intake/credit_window.h"

#include <algorithm>
#include <cmath>

namespace forebay::relay {
namespace {

constexpr std::chrono::duration<double> kFadesIn = 4s;
// For all of a hub's partitions together. The first is two seconds of a 128 kbit/s link.
constexpr double kLeastBytes = 32 << 10;
constexpr double kMostBytes = 16 << 20;

}  // namespace

void CreditWindow::OnEvent(std::int64_t bytes) {
  recent_bytes_ += static_cast<double>(bytes);
  event_bytes_ = std::max(bytes, event_bytes_ - event_bytes_ / 16);
}

std::int64_t CreditWindow::Events(Instant now, std::int64_t partitions) {
  if (now - faded_at_ >= 50ms) {
    recent_bytes_ *= std::exp(-(now - faded_at_) / kFadesIn);
    faded_at_ = now;
  }
  if (event_bytes_ == 0) return 1;
  const auto sharers = static_cast<double>(partitions);
  const double bytes = std::min(kLeastBytes / sharers + recent_bytes_, kMostBytes / sharers);
  return std::max<std::int64_t>(1, std::llround(bytes / static_cast<double>(event_bytes_)));
}

}  // namespace forebay::relay
