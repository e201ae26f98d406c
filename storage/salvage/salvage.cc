#include "storage/salvage/salvage.h"

#include <fcntl.h>
#include <rocksdb/convenience.h>
#include <rocksdb/env.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/files.h"
#include "base/text.h"
#include "storage/rocks/file_watch.h"
#include "storage/rocks/reserve.h"
#include "storage/rocks/rocks_log_format.h"
#include "storage/rocks/witness.h"
#include "storage/salvage/carve.h"
#include "storage/salvage/inventory.h"

namespace forebay::storage {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBytesPerWrite = 1 << 20;
constexpr const char* kAllMoved = "all-moved";

std::vector<fs::path> FilesIn(const fs::path& folder, bool (*wanted)(const std::string&)) {
  std::vector<fs::path> files;
  if (!fs::exists(folder)) return files;
  for (const auto& file : fs::directory_iterator(folder)) {
    if (wanted(file.path().filename())) files.push_back(file.path());
  }
  std::ranges::sort(files);
  return files;
}

void SyncFolder(const fs::path& folder) {
  const Descriptor handle(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (::fsync(handle.get()) != 0) {
    throw fs::filesystem_error("cannot sync", folder, {errno, std::generic_category()});
  }
}

void MoveAside(const fs::path& folder, const fs::path& old) {
  if (fs::exists(old / kAllMoved)) return;

  fs::create_directory(old);
  SyncFolder(folder);
  for (const fs::path& file : FilesIn(folder, IsStoreFile)) fs::rename(file, old / file.filename());
  SyncFolder(old);
  SyncFolder(folder);
  fs::create_directory(old / kAllMoved);
  SyncFolder(old);
}

// True if there may have been commits that the witness does not know, and that cannot be read.
bool IsDamagedPast(std::uint64_t commit, const std::vector<fs::path>& places) {
  bool damaged = false;
  for (const fs::path& place : places) {
    for (const fs::path& file : FilesIn(place, HoldsRecords)) {
      if (file.extension() != ".log") continue;
      const std::string content = ReadFile(file, fs::file_size(file)).value_or("");
      const std::size_t through = DamagedThrough(content);
      const std::optional<std::size_t> end = EndOfCommit(content, commit);
      damaged = end ? through > *end : damaged || through > 0;
    }
  }
  return damaged;
}

// The first pass. After an interruption, a part of the records is already in `folder`.
Status FindLanes(const fs::path& folder, const fs::path& old, Inventory& inventory) {
  const Witness witness(*rocksdb::Env::Default(), fs::exists(old / kAllMoved) ? old : folder);
  if (witness.latest()) RETURN_IF_ERROR(inventory.NoteSummary(witness.latest()->summary));
  if (IsDamagedPast(witness.latest().value_or(WitnessRecord()).commits,
                    fs::exists(old / kAllMoved) ? std::vector{old} : std::vector{old, folder}))
    inventory.NoteUnreadableEnd();
  for (const fs::path& place : {old, folder}) {
    for (const fs::path& file : FilesIn(place, HoldsRecords)) {
      if (file.extension() == ".blob") continue;
      RETURN_IF_ERROR(CarveFile(file, [&](Carved found) {
                        inventory.NoteLanes(found.entry);
                        inventory.NoteMemo(std::move(found));
                        return Ok();
                      }).status());
    }
  }
  if (!inventory.written_by_newer_version()) return Ok();
  return Fail(Code::kFailedPrecondition,
              "a newer Forebay wrote this log; salvage it with that one");
}

Status Count(const fs::path& place, Inventory& inventory) {
  for (const fs::path& file : FilesIn(place, HoldsRecords)) {
    RETURN_IF_ERROR(CarveFile(file, [&](Carved found) {
                      inventory.Keep(std::move(found.entry));
                      return Ok();
                    }).status());
  }
  return Ok();
}

class Rebuilder {
 public:
  explicit Rebuilder(Engine& engine) : engine_(engine) {}

  Status Add(Mutation mutation) {
    bytes_ += mutation.value.size() + kKeySize;
    batch_.push_back(std::move(mutation));
    return bytes_ < kBytesPerWrite ? Ok() : Flush(Sync::kNo);
  }

  Status Flush(Sync sync, std::string_view summary = {}) {
    bytes_ = 0;
    return engine_.Write(std::exchange(batch_, {}), sync, summary);
  }

  Status Copy(const fs::path& file, Inventory& inventory, Keep keep) {
    const std::int64_t unplaced = inventory.unplaced();
    bool has_blocks = false;
    const auto copy = [&](Carved found) {
      Entry& entry = found.entry;
      has_blocks |= TagOf(entry.key) == Tag::kBlock;
      for (Mutation& put : inventory.Keep(std::move(entry))) RETURN_IF_ERROR(Add(std::move(put)));
      return Ok();
    };
    ASSIGN_OR_RETURN(const bool whole_blob_file, CarveFile(file, copy));
    if (keep == Keep::kEverything || inventory.unplaced() > unplaced) return Ok();
    const bool short_of_room = fs::space(file).available < 2 * fs::file_size(file) + kBytesPerWrite;
    if (!whole_blob_file && !short_of_room &&
        !(has_blocks && file.extension() == ".sst" &&
          rocksdb::VerifySstFileChecksum({}, {}, file).ok())) {
      return Ok();
    }
    RETURN_IF_ERROR(Flush(Sync::kWithWitness));
    fs::remove(file);
    // A flush frees the write-ahead file, which on a full volume the next file needs.
    return engine_.Compact({});
  }

  Status Finish(Inventory& inventory) {
    RETURN_IF_ERROR(inventory.Finish([this](Mutation put) { return Add(std::move(put)); }));
    std::vector<Mutation> last = {Put(inventory.store())};
    for (const auto& [id, lane] : inventory.lanes()) last.push_back(Put(lane));
    std::string summary;
    for (Mutation& put : last) {
      AddToSummary(put, summary);
      batch_.push_back(std::move(put));
    }
    return Flush(Sync::kWithWitness, summary);
  }

 private:
  Engine& engine_;
  std::vector<Mutation> batch_;
  std::size_t bytes_ = 0;
};

fs::path PutAway(const fs::path& folder, const fs::path& old, Keep keep) {
  fs::path kept = folder / kDamagedFolder;
  for (int number = 1; keep == Keep::kEverything && (number == 1 || fs::exists(kept)); ++number) {
    kept = folder / fmt::format("original-{}", number);
  }
  fs::rename(old, kept);
  SyncFolder(folder);
  fs::remove(kept / kAllMoved);
  return kept;
}

// If what an interrupted salvage built is damaged too, it joins the old files.
Result<std::unique_ptr<Engine>> OpenNewStore(const RocksOptions& options, const fs::path& old) {
  auto engine = OpenRocksEngine(options);
  if (engine.ok() && !IsStoreDamage((*engine)->Verify())) return engine;
  if (!engine.ok() && !IsStoreDamage(engine.status())) return engine;
  engine = StoreDamage("closed");
  for (const fs::path& file : FilesIn(options.folder, IsStoreFile)) {
    std::string name = file.filename();
    while (name == file.filename() || fs::exists(old / name)) name.insert(0, "again-");
    fs::rename(file, old / name);
  }
  SyncFolder(old);
  return OpenRocksEngine(options);
}

std::uintmax_t TotalSize(const std::vector<fs::path>& files) {
  std::uintmax_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  return bytes;
}

// The damaged files count against the cap, so the largest go until they take little of it.
void TrimFolder(const fs::path& kept, std::int64_t max_bytes) {
  std::vector<fs::path> files = FilesIn(kept, HoldsRecords);
  std::ranges::sort(files, {}, [](const fs::path& file) { return fs::file_size(file); });
  for (; std::cmp_greater(TotalSize(files), max_bytes); files.pop_back()) fs::remove(files.back());
}

// Once a salvage has begun, the store does not open until it has ended. So it does not begin unless
// the largest file can be copied.
Status CheckRoomToBegin(const fs::path& folder, const fs::path& old) {
  std::uintmax_t needed = 0;
  for (const fs::path& file : FilesIn(folder, HoldsRecords))
    needed = std::max(needed, fs::file_size(file) * 5 / 4);
  if (fs::exists(old) || fs::space(folder).available >= needed) return Ok();
  return Fail(Code::kResourceExhausted,
              "a salvage needs {} free on the log's volume; nothing was changed",
              FormatBytes(static_cast<std::int64_t>(needed)));
}

Result<Salvaged> Rebuild(RocksOptions options, Keep keep, Damage damage) {
  const fs::path old = options.folder / kSalvageFolder;
  Inventory inventory(damage);
  RETURN_IF_ERROR(FindLanes(options.folder, old, inventory));
  for (const std::string& name : {kReserveFile, kCommandReserveFile})
    fs::remove(options.folder / name);
  const std::uintmax_t copy_bytes =
      TotalSize(FilesIn(options.folder, IsStoreFile)) + TotalSize(FilesIn(old, IsStoreFile));
  if (fs::space(options.folder).available < copy_bytes + copy_bytes / 2)
    keep = Keep::kWhatIsDamaged;
  if (keep == Keep::kWhatIsDamaged) fs::remove_all(options.folder / kDamagedFolder);
  RETURN_IF_ERROR(CheckRoomToBegin(options.folder, old));
  MoveAside(options.folder, old);
  RETURN_IF_ERROR(Count(options.folder, inventory));
  options.being_rebuilt = true;
  ASSIGN_OR_RETURN(auto engine, OpenNewStore(options, old));
  Rebuilder rebuilder(*engine);
  for (const fs::path& file : FilesIn(old, HoldsRecords)) {
    RETURN_IF_ERROR(rebuilder.Copy(file, inventory, keep));
  }
  RETURN_IF_ERROR(rebuilder.Finish(inventory));
  engine.reset();
  // Blocks that could not be placed must outlast the next salvage.
  const bool for_good = keep == Keep::kEverything || inventory.unplaced() > 0;
  const fs::path kept = PutAway(options.folder, old, for_good ? Keep::kEverything : keep);
  if (!for_good) TrimFolder(kept, options.max_size / 16);
  return Salvaged{inventory.missing(), kept, keep == Keep::kEverything, inventory.unplaced()};
}

}  // namespace

Result<Salvaged> Salvage(RocksOptions options, Keep keep, Damage damage) try {
  return Rebuild(std::move(options), keep, damage);
} catch (const fs::filesystem_error& error) {
  return Fail(Code::kUnavailable, "{}", error.what());
}

bool HoldsStore(const fs::path& folder) try {
  return fs::exists(folder / kSalvageFolder) || !FilesIn(folder, IsStoreFile).empty();
} catch (const fs::filesystem_error&) {
  return true;  // opening it will say what is wrong
}

Result<std::vector<Skip>> FindMissing(const fs::path& folder, Damage damage) try {
  Inventory inventory(damage);
  const fs::path old = folder / kSalvageFolder;
  RETURN_IF_ERROR(FindLanes(folder, old, inventory));
  for (const fs::path& place : {old, folder}) RETURN_IF_ERROR(Count(place, inventory));
  RETURN_IF_ERROR(inventory.Finish([](const Mutation& /*unused*/) { return Ok(); }));
  return inventory.missing();
} catch (const fs::filesystem_error& error) {
  return Fail(Code::kUnavailable, "{}", error.what());
}

}  // namespace forebay::storage
