// Reads one lane ahead of the batch builder, into a plan of windows. For one thread.
#pragma once

#include "relay/delivery/scheduler.h"
#include "relay/delivery/shared_reader.h"
#include "relay/reduce/window_plan.h"

namespace forebay::relay {

inline Place PlaceBefore(RecordId id) { return {id.sequence - 1, id.record}; }
inline RecordId RecordAfter(Place place) { return {place.through + 1, place.records}; }

// A lane's plan, and how far it has come.
struct LanePlan {
  WindowPlan windows;
  Place read;
  std::optional<Sequence> unreadable_through;  // the end of the block after `read`, if that fails
};

class WindowReader {
 public:
  struct Room {
    std::size_t spare = 0;   // as in WindowPlan::Close; also the most rows that may wait to be sent
    std::size_t series = 0;  // that the lane may have
  };
  enum class Stop { kAtTheEnd, kFull, kHasMore, kMustWait };

  WindowReader(const Context& context, std::string destination, SharedReader& reader,
               RowEncoder& encoder)
      : context_(context),
        destination_(std::move(destination)),
        reader_(reader),
        encoder_(encoder) {}

  // Reads for a moment. Events after `counted` go into the counters, and it is moved past them.
  Stop Read(const LaneProgress& lane, LanePlan& plan, Room room, Sequence& counted);

 private:
  std::optional<Stop> ReadBlock(const LaneProgress& lane, LanePlan& plan, Room room,
                                Sequence& counted);
  // False if the plan has filled before the event's end.
  bool ReadRecords(const storage::Event& event, std::span<const Fate> fates, LanePlan& plan,
                   Room room);

  const Context context_;
  const std::string destination_;
  SharedReader& reader_;
  RowEncoder& encoder_;
  Sample sample_;
  std::size_t work_ = 0;  // of this call
  std::int64_t filtered_ = 0;
  std::int64_t empty_events_ = 0;
};

}  // namespace forebay::relay
