// Sorts the events that a source has received by what became of them. Each event counts once,
// however many tables it goes to.
#pragma once

#include "admin/report.h"

namespace forebay::heartbeat {

// With the events that are pending in its intake lanes, the last four add up to `received`.
struct EventCounts {
  std::int64_t received = 0;
  std::int64_t delivered = 0;
  std::int64_t filtered = 0;
  std::int64_t dead_lettered = 0;
  // Given up, delivered by another gateway, or passed before the routes last changed.
  std::int64_t other = 0;
};

EventCounts CountEvents(const admin::SourceReport& source);

}  // namespace forebay::heartbeat
