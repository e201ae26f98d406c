#include "relay/space/meter.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// Until the engine drops its write-ahead file, it holds new bytes twice.
constexpr std::int64_t kCopies = 2;

template <typename Value>
Value Lookup(const std::map<std::string, Value>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? Value() : found->second;
}

}  // namespace

Budget Meter::budget() const {
  const MutexLock lock(mutex_);
  const storage::Traffic traffic = log_.traffic();
  const std::int64_t written = log_.written_bytes();
  Budget budget{.max_size = max_size_, .sources = sources_};
  budget.unmeasured = kCopies * (written - written_when_measured_);
  budget.total = measured_.total + budget.unmeasured;
  budget.unflushed = measured_.unflushed_bytes;
  const std::int64_t taken = kCopies * (written - written_when_volume_checked_);
  budget.volume = {volume_.for_intake - taken, volume_.for_delivery - taken};

  for (const auto& [name, space] : measured_.spaces)
    budget.spaces[name] = {.bytes = space.bytes, .index_bytes = space.index_bytes};
  for (const auto& [name, now] : traffic) {
    Budget::Space& space = budget.spaces[name];
    space.bytes += now.written - Lookup(traffic_when_measured_, name).written;
    space.garbage = std::min(space.bytes, now.deleted - Lookup(compacted_, name));
  }
  for (const auto& [name, space] : budget.spaces) {
    // A renamed source's bytes stay in the spaces that have its old name.
    std::string owner = storage::SourceOf(name);
    for (const storage::Rename& rename : renames_) {
      if (owner == rename.from && std::ranges::count(sources_, owner) == 0) owner = rename.to;
    }
    Budget::Use& use = budget.by_source[owner];
    (storage::IsDeadLetterSpace(name) ? use.dead_letters : use.events) +=
        space.bytes - space.garbage;
  }
  budget.AddUp();
  first_full_at_ = kCopies * written + std::min(budget.least_room, budget.volume.for_intake);
  return budget;
}

bool Meter::AllHaveRoomFor(std::int64_t bytes) const {
  const MutexLock lock(mutex_);
  return kCopies * log_.written_bytes() + bytes < first_full_at_;
}

std::vector<std::string> Meter::sources() const {
  const MutexLock lock(mutex_);
  return sources_;
}

void Meter::SetSources(std::vector<std::string> sources) {
  const MutexLock lock(mutex_);
  sources_ = std::move(sources);
  std::ranges::sort(sources_);
  first_full_at_ = 0;
}

// The traffic is read before the disk, so a write in between is counted twice rather than never.
void Meter::Measure() {
  CheckVolume();
  storage::Traffic traffic = log_.traffic();
  const std::int64_t written = log_.written_bytes();
  const std::int64_t staged = log_.uncommitted().bytes;
  storage::DiskUsage measured = log_.Measure();
  std::vector<storage::Rename> renames = log_.store().renames;
  const MutexLock lock(mutex_);
  measured_ = std::move(measured);
  traffic_when_measured_ = std::move(traffic);
  written_when_measured_ = written - staged;
  first_full_at_ = 0;
  renames_ = std::move(renames);
}

void Meter::CheckVolume() {
  const std::int64_t written = log_.written_bytes();
  const std::int64_t staged = log_.uncommitted().bytes;
  const storage::VolumeRoom volume = log_.CheckVolume();
  const MutexLock lock(mutex_);
  volume_ = volume;
  written_when_volume_checked_ = written - staged;
  first_full_at_ = std::min(first_full_at_, kCopies * (written - staged) + volume.for_intake);
}

void Meter::OnRemoved(const std::string& space) {
  Measure();
  const MutexLock lock(mutex_);
  compacted_.erase(space);
}

void Meter::OnCompacted(const std::vector<std::string>& spaces, const storage::Traffic& traffic) {
  const MutexLock lock(mutex_);
  for (const std::string& space : spaces) compacted_[space] = Lookup(traffic, space).deleted;
  first_full_at_ = 0;
}

}  // namespace forebay::relay
