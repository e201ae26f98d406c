#include "heartbeat/counts.h"

#include <algorithm>

namespace forebay::heartbeat {

EventCounts CountEvents(const admin::SourceReport& source) {
  EventCounts counts;
  for (const admin::PartitionReport& partition : source.lanes) {
    const storage::Lane& lane = partition.lane;
    if (!lane.is_intake()) continue;
    // The source's own table passes every event, and so can tell which ones no table takes.
    const storage::Outcomes& own = lane.cursor("").outcomes;
    std::int64_t letters = 0;
    std::int64_t most_delivered = 0;
    for (const storage::Cursor& cursor : lane.cursors) {
      letters += cursor.outcomes.dead_letters;
      most_delivered =
          std::max(most_delivered, cursor.outcomes.delivered - cursor.outcomes.partial);
    }
    const std::int64_t letters_of_routes = letters - own.dead_letters;
    // An event is pending until the last table has passed it, whatever the others have counted.
    std::int64_t left = lane.contents.appended_events - partition.backlog.events;
    const auto take = [&left](std::int64_t events) {
      events = std::max<std::int64_t>(0, std::min(events, left));
      left -= events;
      return events;
    };
    counts.received += lane.contents.appended_events;
    counts.dead_lettered += take(letters);
    // Windows pass most events unread, and so do not see that a route takes them.
    const std::int64_t taken = own.delivered - own.partial + own.routed - letters_of_routes;
    counts.delivered += take(letters == 0 ? std::max(taken, most_delivered) : taken);
    counts.filtered += take(own.filtered - own.routed);
    counts.other += left;
  }
  return counts;
}

}  // namespace forebay::heartbeat
