// One folder on a disk that can lose power or fill up. Real files serve the reads; a model beside
// them knows what has been synced.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "base/status.h"

namespace rocksdb {
class Env;
}

namespace forebay::testing {

class FailingDisk {
 public:
  // What is in `folder` now counts as synced.
  explicit FailingDisk(std::filesystem::path folder);
  ~FailingDisk();

  rocksdb::Env* env();

  // So many more calls change the disk; then the power fails, and with it every later call.
  void CutPowerAfter(std::int64_t calls);
  bool power_is_cut() const;
  // With the store closed: leaves in the folder what a power cut would. The seed chooses how many
  // of the unsynced changes to the folder survive, and where the last write is torn.
  void Reboot(std::uint64_t seed);

  // The volume has room for so many bytes in this folder, and no more.
  void SetQuota(std::int64_t bytes);
  std::int64_t used() const;
  // The next sync fails and, as on Linux, what it should have written never reaches the disk.
  void FailNextSync();

  // Rubbish at the end of a torn manifest looks like damage to RocksDB. If that is why `opened`
  // failed, this salvages the store, as the relay does when it starts, and returns true.
  bool SalvageIfTornIntoRubbish(const Status& opened, std::int64_t max_size);

  struct Model;

 private:
  const std::shared_ptr<Model> model_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace forebay::testing
