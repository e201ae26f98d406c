// For a store with damage outside its blocks. Nothing else may have the folder open.
#pragma once

#include <filesystem>
#include <vector>

#include "storage/log/skips.h"
#include "storage/rocks/rocks_engine.h"

namespace forebay::storage {

struct Salvaged {
  std::vector<Skip> missing;  // the relay fetches these again, or records their loss
  std::filesystem::path original;
  bool kept_everything = false;      // in `original`
  std::int64_t unplaced_blocks = 0;  // whole, but of no known lane; they stay in `original`
};

enum class Keep {
  kEverything,  // if the volume has room for a second copy of the store; otherwise as below
  // Deletes each file of blocks that was copied whole, and replaces what an earlier such salvage
  // kept.
  kWhatIsDamaged,
};

// Builds a new store in place from every record that is whole, and moves the old files into a
// subfolder. If it is interrupted, the store will not open until another call has finished the job.
// `damage` becomes the cause in the loss records of whatever is missing.
Result<Salvaged> Salvage(RocksOptions options, Keep keep, Damage damage = Damage::kCorruption);

// True if the folder has any file of a store, whole or not.
bool HoldsStore(const std::filesystem::path& folder);

// What Salvage would find missing. It changes nothing.
Result<std::vector<Skip>> FindMissing(const std::filesystem::path& folder, Damage damage);

}  // namespace forebay::storage
