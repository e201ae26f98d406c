// The space manager's answers to those who want to write. make_room.cc has its Step.
#include "relay/space/space_manager.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::relay {
namespace {

// Sources pause at the first amount of uncommitted bytes. Past the second, everyone waits.
constexpr std::int64_t kBusyBytes = std::int64_t{2} << 20;
constexpr std::int64_t kMaxUncommittedBytes = std::int64_t{16} << 20;

Status AsStatus(Room room, std::string_view what_is_full) {
  return room == Room::kWait ? Fail(Code::kUnavailable, "the log is making room")
                             : Fail(Code::kResourceExhausted, "the {} is full", what_is_full);
}

}  // namespace

SpaceManager::SpaceManager(storage::Log& log, Ledger& ledger, const Clock& clock, Health& health,
                           SpaceOptions options)
    : log_(log),
      ledger_(ledger),
      clock_(clock),
      health_(health),
      options_(std::move(options)),
      meter_(log, options_.max_size, options_.sources),
      repacker_(log, options_.keep_delivered > 0s),
      truncated_at_(clock.Now()),
      compacted_at_(clock.Now()) {
  meter_.Measure();
  volume_full_ = meter_.budget().volume.for_intake <= 0;
}

void SpaceManager::SetSources(std::vector<std::string> sources) {
  meter_.SetSources(std::move(sources));
  const MutexLock lock(mutex_);
  demand_.sources_changed = true;
}

std::int64_t SpaceManager::Demand::WantedBy(const std::string& source) const {
  const auto found = wanted.find(source);
  return found == wanted.end() ? 1 : found->second;
}

Room SpaceManager::Refuse(const std::string& source, std::int64_t wanted) {
  anyone_waits_ = true;
  std::int64_t& most = demand_.wanted[source];
  most = std::max(most, wanted);
  const auto failed = no_room_for_.find(source);
  if (failed != no_room_for_.end() && wanted >= failed->second) return Room::kFull;
  options_.on_demand();
  return Room::kWait;
}

Room SpaceManager::VolumeRoomFor(const Budget& budget) {
  if (budget.volume.for_intake > 0) return Room::kOpen;
  anyone_waits_ = true;
  if (volume_full_) return Room::kFull;
  options_.on_demand();
  return Room::kWait;
}

bool SpaceManager::DiskIsBehindBy(std::int64_t bytes) {
  if (log_.uncommitted().bytes <= bytes) return false;
  waits_for_commit_ = true;
  // A commit that ended just now has not seen that.
  return log_.uncommitted().bytes > bytes;
}

bool SpaceManager::IsFull(const std::string& source) {
  const MutexLock lock(mutex_);
  return full_sources_.contains(source);
}

Status SpaceManager::CheckRoomForRetry() const {
  const Budget budget = meter_.budget();
  if (budget.total <= budget.max_size - budget.headroom() / 4 ||
      std::ranges::count(log_.Lanes(), storage::Purpose::kRetry, &storage::Lane::purpose) == 0)
    return Ok();
  return Fail(Code::kResourceExhausted,
              "the log is full; retry the rest once the letters of earlier retries are delivered");
}

Room SpaceManager::RoomFor(const std::string& source) {
  if (ledger_.pauses.Has(source, Pauses::kIntake)) return Room::kPaused;
  if (!meter_.AllHaveRoomFor(0)) {
    const MutexLock lock(mutex_);
    const Budget budget = meter_.budget();
    if (const Room room = VolumeRoomFor(budget); room != Room::kOpen) return room;
    if (budget.Room(source) <= 0) return Refuse(source, 1);
  }
  return DiskIsBehindBy(kBusyBytes) ? Room::kWait : Room::kOpen;
}

Status SpaceManager::Append(const std::string& source, storage::LaneId lane,
                            storage::SealedBlock& block, storage::Sync sync,
                            const std::optional<storage::Skip>& loss,
                            std::span<const storage::Mutation> memos) {
  const MutexLock lock(mutex_);
  if (!meter_.AllHaveRoomFor(2 * std::ssize(block.bytes))) {
    const Budget budget = meter_.budget();
    const std::int64_t room = budget.Room(source);

    const std::int64_t wanted = 2 * std::ssize(block.bytes) - budget.overrun();
    if (wanted > room) {
      // A block too large ever to fit would stop its lane for good, so a quiet log takes it anyway.
      const bool quiet =
          room > budget.Used(source) && log_.FindStaged(lane).value_or(storage::Lane()).drained();
      if (!quiet) return AsStatus(Refuse(source, std::max<std::int64_t>(1, wanted)), "log");
    }
    if (const Room volume = VolumeRoomFor(budget); volume != Room::kOpen)
      return AsStatus(volume, "volume");
  }
  if (DiskIsBehindBy(kMaxUncommittedBytes)) {
    return Fail(Code::kUnavailable, "the disk is not keeping up");
  }
  return ledger_.lanes.Append(lane, std::move(block), sync, loss, memos);
}

// A dead letter takes the place of an event that is about to be deleted. So a full backlog does not
// refuse it: it is written into the headroom, and waits only while that is being freed again.
Result<SpaceManager::Reservation> SpaceManager::ReserveForDeadLetters(const std::string& source,
                                                                      std::int64_t bytes,
                                                                      bool events_stay) {
  const MutexLock lock(mutex_);
  const Budget budget = meter_.budget();
  const storage::Uncommitted uncommitted = log_.uncommitted();
  if (reserved_for_letters_ + uncommitted.bytes > kMaxUncommittedBytes) return Reservation();
  // While the disk takes nothing, letters wait in memory, and so the backlog still drains.
  const std::int64_t room = uncommitted.failing
                                ? budget.RoomForDeadLetters()
                                : std::min(budget.RoomForDeadLetters(), budget.volume.for_delivery);
  // Such letters free nothing. They must leave room for those of the cursor that is behind.
  if (events_stay && room - 2 * (reserved_for_letters_ + bytes) < budget.headroom() * 3 / 8) {
    return Fail(Code::kResourceExhausted,
                "this is a bad event, and the log has no room for its dead letter until the "
                "source's older events are delivered");
  }
  const std::int64_t letters = budget.UseOf(source).dead_letters;
  const bool fits = 2 * (reserved_for_letters_ + bytes) <= room;
  if (letters < budget.PartOf(source) && !fits) {
    demand_.dead_letters = anyone_waits_ = true;
    if (!nothing_left_to_free_ || reserved_for_letters_ > 0) {
      if (!nothing_left_to_free_) options_.on_demand();
      return Reservation();
    }
  }
  // One letter that is larger than the headroom is taken all the same, as its event was. And while
  // the source has so few letters that dropping them would not help, it may use the room that is
  // kept for compaction. Otherwise a log that retries have filled could never drain.
  const bool last_resort =
      letters < budget.headroom() / 8 &&
      2 * bytes <= std::min(budget.max_size - budget.headroom() / 8 - budget.total,
                            budget.volume.for_delivery);
  if (letters >= budget.PartOf(source) || (!fits && room <= 0 && !last_resort)) {
    return Fail(
        Code::kFailedPrecondition,
        "this is a bad event, and the {} has no room for another dead letter; those of this "
        "source take {}. Run `forebay deadletter ls`, then `retry` or `drop`",
        budget.volume.for_delivery <= 0 ? "volume" : "log", FormatBytes(letters));
  }
  nothing_left_to_free_ = false;
  reserved_for_letters_ += bytes;
  return Reservation(this, [this, bytes](void* /*self*/) {
    const MutexLock releasing(mutex_);
    reserved_for_letters_ -= bytes;
  });
}

bool SpaceManager::ShortOfRoom(const std::string& source, std::int64_t waiting_bytes) const {
  if (meter_.AllHaveRoomFor(2 * waiting_bytes)) return false;
  const Budget budget = meter_.budget();
  // As much again may come while those are on their way, and it is written twice.
  return std::min(budget.Room(source), budget.volume.for_intake) <= 2 * waiting_bytes;
}

bool SpaceManager::TakesHalfTheRoom(const std::string& source, std::int64_t bytes) const {
  if (meter_.AllHaveRoomFor(bytes)) return false;
  const Budget budget = meter_.budget();
  // Its kept events would be given up for it.
  const std::int64_t room = std::min(budget.Room(source), budget.volume.for_intake);
  return 2 * bytes >= room + budget.UseOf(source).events;
}

std::int64_t SpaceManager::MaxInFlightBytes() const {
  if (!options_.drop_oldest) return std::numeric_limits<std::int64_t>::max();
  return options_.max_size / 8 / std::max<std::int64_t>(1, std::ssize(meter_.sources()));
}

}  // namespace forebay::relay
