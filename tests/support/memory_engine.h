// An Engine in memory, whose disk outlives it and forgets what was not synced.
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
  int syncs = 0;
  std::int64_t spare = std::int64_t{1} << 40;
  // Asked before each write. A failing write may still have reached the page cache.
  std::function<Status()> fault = [] { return Ok(); };

  // Sees each write once it is sure to survive.
  std::function<void(std::span<const storage::Mutation>)> on_synced = [](auto /*batch*/) {};

  // Keeps the first `surviving` of the unsynced writes.
  void CutPower(std::size_t surviving = 0);
};

class MemoryEngine final : public storage::Engine {
 public:
  explicit MemoryEngine(MemoryDisk& disk) : disk_(disk) {}

  Status Write(std::span<const storage::Mutation> batch, storage::Sync sync,
               std::string_view summary) override;
  Status Recover() override;
  Result<std::optional<std::string>> Get(const std::string& space, const std::string& key) override;
  Result<std::vector<storage::Entry>> Scan(const std::string& space, const storage::KeyRange& range,
                                           std::size_t limit) override;
  std::vector<std::string> Spaces() override;
  Status Reclaim(const std::vector<std::string>& /*spaces*/) override { return Ok(); }
  storage::DiskUsage Measure() override;
  std::int64_t Spare() override { return disk_.spare; }
  Status Verify() override { return Ok(); }

 private:
  MemoryDisk& disk_;
  bool failed_ = false;
};

}  // namespace forebay::testing
