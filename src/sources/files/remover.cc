#include "sources/files/remover.h"

#include <climits>

#include "base/crypto.h"
#include "base/text.h"
#include "sources/files/aside_name.h"
#include "sources/files/comparing.h"

namespace forebay::files {
namespace {

// Each try renames the file twice.
constexpr Duration kPauseAfterFailure = 30s;

Place Beside(const Place& file, std::string_view name) {
  return {std::string(FolderOf(file.path)).append(name), file.root_length};
}

Result<Stamp> StampOf(FileSystem& files, const Place& file) {
  ASSIGN_OR_RETURN(const FoundEach each,
                   files.Stat(Beside(file, ""), {std::string(NameOf(file.path))}));
  if (!each[0]) return Fail(Code::kNotFound, "it has gone");
  return each[0]->stamp;
}

// It keeps the place that `track` has below the root, and gets a number if its name is taken.
Status MoveAway(FileSystem& files, const Options& options, const Track& track, const Place& from) {
  constexpr int kMostTries = 1000;
  const std::string folder = options.MoveFolder(from.path.substr(0, from.root_length));
  const std::filesystem::path usual = folder + track.place.path.substr(from.root_length);
  Status moved = files.Move(from, {usual, folder.size()});
  for (int tries = 1; moved.code() == Code::kAlreadyExists && tries < kMostTries; ++tries) {
    // A machine may use one name for years, so the search for a free one cannot count up for ever.
    const std::uint64_t number = tries < 100 ? tries : RandomSeed() % 1'000'000'000;
    const std::string name =
        fmt::format("{}.{}{}", usual.stem().string(), number, usual.extension().string());
    moved = files.Move(from, {usual.parent_path() / name, folder.size()});
  }
  return moved;
}

// Takes away the file at `aside`. NotFound if that is not the file which was read.
Status Dispose(FileSystem& files, const Options& options, const Track& track, const Place& aside) {
  ASSIGN_OR_RETURN(const Stamp stamp, StampOf(files, aside));
  bool is_same = stamp.SameSizeAndTime(track.stamp);
  // Some shares make an inode up from the name.
  if (is_same && !stamp.SameInode(track.stamp)) {
    ASSIGN_OR_RETURN(const auto content, OpenContent(files, aside, stamp));
    ASSIGN_OR_RETURN(is_same, track.progress.read.Begins(*content, Fingerprint::Care::kEveryByte));
  }
  if (!is_same) return Fail(Code::kNotFound, "it has changed");
  return options.after_read == AfterRead::kDelete ? files.Remove(aside)
                                                  : MoveAway(files, options, track, aside);
}

// NotFound if it is no longer the file that was read.
Status RemoveOne(FileSystem& files, const Options& options, Track& track) {
  ASSIGN_OR_RETURN(const Stamp stamp, StampOf(files, track.place));
  if (!stamp.SameInode(track.stamp) || !stamp.SameSizeAndTime(track.stamp) ||
      stamp.changed_ns != track.stamp.changed_ns)
    return Fail(Code::kNotFound, "it has changed");
  const Place aside = Beside(track.place, NewAsideName(NameOf(track.place.path)));
  if (NameOf(aside.path).size() > NAME_MAX) return Dispose(files, options, track, track.place);
  RETURN_IF_ERROR(files.Move(track.place, aside));
  Status outcome = Dispose(files, options, track, aside);
  if (outcome.ok() || !files.Move(aside, track.place).ok()) return outcome;
  // These renames are not a writer's, and must not clear the fault.
  if (outcome.code() != Code::kNotFound)
    track.stamp.changed_ns = StampOf(files, track.place).value_or(stamp).changed_ns;
  return outcome;
}

Status SettleOne(FileSystem& files, const Options& options, Tracks& tracks, const Place& aside) {
  const Place former = Beside(aside, NameBeforeAside(NameOf(aside.path)));
  const bool removes = options.after_read != AfterRead::kKeep;
  for (const auto& [id, track] : tracks.all()) {
    // Such a track was synced before its file was set aside.
    if (!removes || !track.finished || track.place.path != former.path) continue;
    if (!Dispose(files, options, track, aside).ok()) continue;
    files.SyncFolder(Beside(aside, "")).IgnoreError();
    tracks.Erase(std::uint64_t{id});
    return Ok();
  }
  const Status back = files.Move(aside, former);
  // Its name will be free once the file that has it now is taken away.
  const bool waits = removes && back.code() == Code::kAlreadyExists;
  return waits || back.code() == Code::kNotFound ? Ok() : back;
}

}  // namespace

Status SettleFilesSetAside(FileSystem& files, const Options& options, Tracks& tracks,
                           const Listing& listing) {
  Status first;
  for (const Place& aside : listing.set_aside) {
    first.Update(Within("cannot give " + Printable(aside.path) + " its name back",
                        SettleOne(files, options, tracks, aside)));
  }
  return first;
}

void RemoveFinishedFiles(FileSystem& files, const Options& options, Tracks& tracks, Instant now) {
  std::map<std::string, std::size_t> folders;  // with the length of each one's root
  std::vector<std::uint64_t> removed;
  for (auto& [id, track] : tracks.all()) {
    if (!track.finished || !track.in_sight || now < track.remove_at) continue;
    const Status outcome = RemoveOne(files, options, track);
    if (outcome.ok()) {
      folders.emplace(FolderOf(track.place.path), track.place.root_length);
      removed.push_back(id);
    } else if (outcome.code() != Code::kNotFound) {
      track.remove_at = now + kPauseAfterFailure;
      track.fault =
          Within(fmt::format("{} is stored, but cannot be {}", Printable(track.place.path),
                             options.after_read == AfterRead::kDelete ? "deleted" : "moved"),
                 outcome);
    }
  }
  // A file that a power cut brings back after its track has gone would be read again. Some shares
  // cannot sync a folder, and have no need to.
  for (const auto& [path, root_length] : folders)
    files.SyncFolder({path, root_length}).IgnoreError();
  for (const std::uint64_t id : removed) tracks.Erase(id);
}

}  // namespace forebay::files
