#include "relay/space/meter.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// Until the engine drops its write-ahead file, it holds new bytes twice.
constexpr std::int64_t kCopies = 2;

std::int64_t TotalWritten(const storage::Traffic& traffic) {
  std::int64_t bytes = 0;
  for (const auto& [name, space] : traffic) bytes += space.written;
  return bytes;
}

template <typename Value>
Value Lookup(const std::map<std::string, Value>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? Value() : found->second;
}

}  // namespace

Budget Meter::budget() const {
  const MutexLock lock(mutex_);
  const storage::Traffic traffic = log_.traffic();
  const std::int64_t written = TotalWritten(traffic);
  Budget budget{.max_size = max_size_, .sources = sources_};
  budget.unmeasured =
      kCopies * (written - TotalWritten(traffic_when_measured_) + staged_when_measured_);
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
  return budget;
}

std::vector<std::string> Meter::sources() const {
  const MutexLock lock(mutex_);
  return sources_;
}

void Meter::SetSources(std::vector<std::string> sources) {
  const MutexLock lock(mutex_);
  sources_ = std::move(sources);
}

// The traffic is read before the disk, so a write in between is counted twice rather than never.
void Meter::Measure() {
  CheckVolume();
  storage::Traffic traffic = log_.traffic();
  const std::int64_t staged = log_.uncommitted().bytes;
  storage::DiskUsage measured = log_.Measure();
  std::vector<storage::Rename> renames = log_.store().renames;
  const MutexLock lock(mutex_);
  measured_ = std::move(measured);
  traffic_when_measured_ = std::move(traffic);
  staged_when_measured_ = staged;
  renames_ = std::move(renames);
}

void Meter::CheckVolume() {
  const std::int64_t written = TotalWritten(log_.traffic());
  const std::int64_t staged = log_.uncommitted().bytes;
  const storage::VolumeRoom volume = log_.CheckVolume();
  const MutexLock lock(mutex_);
  volume_ = volume;
  written_when_volume_checked_ = written - staged;
}

void Meter::OnRemoved(const std::string& space) {
  Measure();
  const MutexLock lock(mutex_);
  compacted_.erase(space);
}

void Meter::OnCompacted(const std::vector<std::string>& spaces, const storage::Traffic& traffic) {
  const MutexLock lock(mutex_);
  for (const std::string& space : spaces) compacted_[space] = Lookup(traffic, space).deleted;
}

}  // namespace forebay::relay
