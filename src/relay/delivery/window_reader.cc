#include "relay/delivery/window_reader.h"

#include <algorithm>

#include "relay/delivery/reducer_state.h"

namespace forebay::relay {
namespace {

// In records. Other streams wait meanwhile.
constexpr std::size_t kWorkOfACall = 20'000;
constexpr std::size_t kWorkOfABlock = 10;

}  // namespace

WindowReader::Stop WindowReader::Read(const LaneProgress& lane, LanePlan& plan, Room room,
                                      Sequence& counted) {
  std::optional<Stop> stop;
  for (work_ = 0; !stop; work_ += kWorkOfABlock) {
    if (plan.read.through >= lane.lane.durable.sequence) {
      stop = Stop::kAtTheEnd;
    } else if (plan.windows.closed() >= room.spare) {
      stop = Stop::kFull;
    } else {
      stop = work_ < kWorkOfACall ? ReadBlock(lane, plan, room, counted) : Stop::kHasMore;
    }
  }
  encoder_.EndBatch();
  context_.shared.Count(destination_, [this](SourceCounters& counters) {
    counters.filtered += std::exchange(filtered_, 0);
    counters.empty_events += std::exchange(empty_events_, 0);
  });
  return *stop;
}

std::optional<WindowReader::Stop> WindowReader::ReadBlock(const LaneProgress& lane, LanePlan& plan,
                                                          Room room, Sequence& counted) {
  const Sequence after = plan.read.through;
  if (reader_.MustWait(lane.lane.id, after)) return Stop::kMustWait;
  Result<storage::IndexEntry> entry = context_.log.reader().Locate(lane.lane, after);
  const Result<SharedReader::OpenBlock*> block =
      entry.ok() ? reader_.Load(lane.lane, after, *entry) : entry.status();
  plan.unreadable_through.reset();
  if (!block.ok()) {
    // The batch builder deals with the fault. No window may reach across it.
    plan.unreadable_through = entry.ok() ? entry->extent.last : after + 1;
    plan.windows.CloseAll();
    return Stop::kMustWait;
  }
  const Tables table = encoder_.table();
  for (const storage::Event& event : (*block)->block().After(after)) {
    if (!lane.Delivered(event.sequence)) {
      const auto [split, must_wait] =
          reader_.Read(**block, lane.lane.origin, event, table, SharedReader::Patience::kWait);
      if (must_wait) return Stop::kMustWait;
      const std::span<const Fate> fates =
          split == nullptr ? std::span<const Fate>() : encoder_.Open(lane.lane.origin, *split);
      if (!ReadRecords(event, fates, plan, room)) return Stop::kFull;
      if (event.sequence > counted) {
        filtered_ += std::ranges::count(fates, Fate::kFiltered);
        empty_events_ += split != nullptr && fates.empty() ? 1 : 0;
        counted = event.sequence;
      }
      reader_.Finish(**block, event, table);
    }
    plan.read = {event.sequence};
  }
  plan.read = {entry->extent.last};
  return std::nullopt;
}

bool WindowReader::ReadRecords(const storage::Event& event, std::span<const Fate> fates,
                               LanePlan& plan, Room room) {
  const Instant now = context_.clock.Now();
  const Duration age = std::chrono::microseconds(std::clamp<std::int64_t>(
      context_.clock.WallMicros() - event.received_at_us, 0, Micros(365 * 24h)));
  work_ += 1 + fates.size();
  for (RecordId id = std::max(RecordAfter(plan.read), RecordId{event.sequence});
       id.record < std::ssize(fates); ++id.record) {
    if (fates[id.record] != Fate::kRow) continue;
    plan.windows.Close(id, Instant::min(), room.spare);
    if (plan.windows.closed() >= room.spare) {
      plan.read = PlaceBefore(id);
      return false;
    }
    if (!encoder_.Read(id.record, sample_).ok()) {
      plan.windows.AddBad(id);
    } else if (!plan.windows.Add(id, sample_, now, age, plan.windows.series() < room.series)) {
      CountUnreduced(context_, destination_);
    }
  }
  return true;
}

}  // namespace forebay::relay
