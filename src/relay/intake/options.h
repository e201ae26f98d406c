// What the intake state machines need of a source's config.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/crypto.h"

namespace forebay::relay {

enum class StartMode { kEarliest, kLatest };
enum class OnGap { kStop, kContinue };

struct HubOptions {
  StartMode start_mode = StartMode::kEarliest;
  std::optional<std::int64_t> start_time_ms;  // in place of start_mode
  OnGap on_gap = OnGap::kStop;
  bool compacted = false;
  bool exclusive = false;
  std::optional<std::set<std::string>> partitions;  // nothing for all
  std::int64_t max_batch_size = 100;
  Duration poll_timeout = 1s;
  std::int64_t prefetch_count = 300;
  Duration partition_refresh = 30s;
  Duration longest_pause = 30s;  // between attempts to connect
  // The same each time that the hub sends an event, and different for another event.
  std::uint64_t (*fingerprint)(std::string_view event) = &Digest;
};

enum class DeleteAfter { kWal, kAck };

struct QueueOptions {
  std::string name;
  DeleteAfter delete_after = DeleteAfter::kWal;
  std::int64_t batch_size = 32;
  Duration visibility_timeout = 300s;
  Duration poll_interval = 1s;
  std::int64_t max_in_flight = 1000;
  Duration operation_timeout = 60s;
};

}  // namespace forebay::relay
