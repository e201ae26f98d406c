#include "tests/support/memory_engine.h"
#include "storage/log/records.h"

namespace forebay::testing {
namespace {

using storage::Mutation;

void Apply(std::span<const Mutation> batch, MemoryDisk::Spaces& spaces) {
  for (const Mutation& mutation : batch) {
    auto& space = spaces[mutation.space];
    if (mutation.kind == Mutation::Kind::kPut) space[mutation.key] = mutation.value;
    if (mutation.kind == Mutation::Kind::kDelete) space.erase(mutation.key);
    if (mutation.kind == Mutation::Kind::kDeleteRange) {
      space.erase(space.lower_bound(mutation.key), space.lower_bound(mutation.value));
    }
  }
}

}  // namespace

std::int64_t MemoryDisk::total() const {
  std::int64_t sum = 0;
  for (const auto& [name, size] : bytes) sum += size;
  return sum;
}

void MemoryDisk::Compact(const std::string& space) {
  std::int64_t& size = bytes[space] = 0;
  for (const auto& [key, value] : current[space]) size += std::ssize(key) + std::ssize(value);
}

void MemoryDisk::CutPower(std::size_t surviving) {
  for (std::size_t i = 0; i < surviving && i < unsynced.size(); ++i) {
    Apply(unsynced[i], synced);
    on_synced(unsynced[i]);
  }
  unsynced.clear();
  current = synced;
}

Status MemoryEngine::Write(std::span<const Mutation> batch, storage::Sync sync,
                           std::string_view /*summary*/) {
  FOREBAY_CHECK(!failed_);
  disk_.unsynced.emplace_back(batch.begin(), batch.end());
  const Status status = disk_.fault();
  failed_ = !status.ok();
  RETURN_IF_ERROR(status);
  Apply(batch, disk_.current);
  for (const Mutation& mutation : batch) {
    const std::int64_t size = std::ssize(mutation.key) + std::ssize(mutation.value);
    disk_.written += size;
    disk_.bytes[mutation.space] += mutation.kind == Mutation::Kind::kPut ? size : 0;
  }
  // RocksDB compacts the small records of this space by itself.
  disk_.Compact(storage::kMetaSpace);
  if (sync == storage::Sync::kNo) return Ok();
  ++disk_.syncs;
  for (const auto& written : disk_.unsynced) {
    Apply(written, disk_.synced);
    disk_.on_synced(written);
  }
  disk_.unsynced.clear();
  return Ok();
}

Status MemoryEngine::Recover() {
  // Reopening loses nothing that was written whole, as that is still in the page cache.
  RETURN_IF_ERROR(disk_.fault());
  disk_.CutPower(disk_.unsynced.size() - (failed_ ? 1 : 0));
  failed_ = false;
  return Ok();
}

Result<std::optional<std::string>> MemoryEngine::Get(const std::string& space,
                                                     const std::string& key) {
  const auto found = disk_.current[space].find(key);
  if (found == disk_.current[space].end()) return std::nullopt;
  return found->second;
}

Result<std::vector<storage::Entry>> MemoryEngine::Scan(const std::string& space,
                                                       const storage::KeyRange& range,
                                                       std::size_t limit) {
  RETURN_IF_ERROR(disk_.read_fault());
  std::vector<storage::Entry> entries;
  const auto& all = disk_.current[space];
  for (auto at = all.lower_bound(range.from);
       at != all.end() && at->first < range.until && entries.size() < limit; ++at) {
    entries.push_back({at->first, at->second});
  }
  return entries;
}

std::vector<std::string> MemoryEngine::Spaces() {
  std::vector<std::string> names;
  names.reserve(disk_.current.size());
  for (const auto& [name, space] : disk_.current) names.push_back(name);
  return names;
}

Status MemoryEngine::Compact(const std::vector<std::string>& spaces) {
  if (failed_) return Fail(Code::kUnavailable, "an earlier write has failed");
  RETURN_IF_ERROR(disk_.fault());
  disk_.CutPower(disk_.unsynced.size());
  for (const std::string& space : spaces) disk_.Compact(space);
  return Ok();
}

Status MemoryEngine::Remove(const std::string& space) {
  FOREBAY_CHECK(!failed_ && disk_.synced[space].empty() && disk_.current[space].empty());
  RETURN_IF_ERROR(disk_.fault());
  disk_.current.erase(space);
  disk_.synced.erase(space);
  disk_.bytes.erase(space);
  return Ok();
}

storage::DiskUsage MemoryEngine::Measure() {
  storage::DiskUsage usage{.total = disk_.total()};
  for (const auto& [name, size] : disk_.bytes)
    usage.spaces[name] = {size, 40 * std::ssize(disk_.current[name])};
  return usage;
}

storage::VolumeRoom MemoryEngine::CheckVolume() {
  const std::int64_t free = disk_.volume - disk_.total();
  return {free, std::max<std::int64_t>(0, free) + disk_.reserve};
}

}  // namespace forebay::testing
