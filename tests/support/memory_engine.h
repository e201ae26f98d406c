// An Engine in memory, whose disk outlives it and forgets what was not synced. As in RocksDB, a
// deleted block or dead letter keeps its room until its space is compacted.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "storage/log/engine.h"

namespace forebay::testing {

struct MemoryDisk {
  using Spaces = std::map<std::string, std::map<std::string, std::string>>;
  Spaces current;
  Spaces synced;
  std::vector<std::vector<storage::Mutation>> unsynced;
  std::map<std::string, std::int64_t> bytes;  // by space, with garbage
  int syncs = 0;
  std::int64_t written = 0;  // by all writes so far

  // The store may take this much before intake has to pause, and `reserve` more for delivery.
  std::int64_t volume = std::int64_t{1} << 40;
  std::int64_t reserve = 1 << 20;
  // Asked before each write. A failing write may still have reached the page cache.
  std::function<Status()> fault = [] { return Ok(); };
  // Asked before each scan.
  std::function<Status()> read_fault = [] { return Ok(); };
  // Sees each write once it is sure to survive.
  std::function<void(std::span<const storage::Mutation>)> on_synced = [](auto /*batch*/) {};

  std::int64_t total() const;
  // Keeps the first `surviving` of the unsynced writes.
  void CutPower(std::size_t surviving = 0);
  // Counts the space again, without garbage.
  void Compact(const std::string& space);
};

class MemoryEngine final : public storage::Engine {
 public:
  explicit MemoryEngine(MemoryDisk& disk) : disk_(disk) {}

  Status Write(std::span<const storage::Mutation> batch, storage::Sync sync,
               std::string_view summary) override;
  Status Recover() override;
  bool Writable() override { return true; }
  Result<std::optional<std::string>> Get(const std::string& space, const std::string& key) override;
  Result<std::vector<storage::Entry>> Scan(const std::string& space, const storage::KeyRange& range,
                                           std::size_t limit) override;
  std::vector<std::string> Spaces() override;
  Status Compact(const std::vector<std::string>& spaces) override;
  Status Remove(const std::string& space) override;
  storage::DiskUsage Measure() override;
  storage::VolumeRoom CheckVolume() override;
  void ReleaseCommandReserve() override {}
  Status CheckFiles() override { return Ok(); }
  Status Verify() override { return Ok(); }

 private:
  MemoryDisk& disk_;
  bool failed_ = false;
};

}  // namespace forebay::testing
