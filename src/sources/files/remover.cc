#include "sources/files/remover.h"

#include "base/crypto.h"
#include "base/text.h"

namespace forebay::files {
namespace {

// It keeps its place below the root, and gets a number if its name is taken.
Status MoveAway(FileSystem& files, const Options& options, const Place& from) {
  constexpr int kMostTries = 1000;
  const std::string folder = options.MoveFolder(from.path.substr(0, from.root_length));
  const std::filesystem::path usual = folder + from.path.substr(from.root_length);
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

// NotFound if it is no longer the file that was read.
Status RemoveOne(FileSystem& files, const Options& options, const Track& track) {
  const Place folder{std::string(FolderOf(track.place.path)), track.place.root_length};
  ASSIGN_OR_RETURN(const FoundEach now,
                   files.Stat(folder, {std::string(NameOf(track.place.path))}));
  if (!now[0] || !now[0]->stamp.SameInode(track.stamp) ||
      !now[0]->stamp.SameSizeAndTime(track.stamp) ||
      now[0]->stamp.changed_ns != track.stamp.changed_ns)
    return Fail(Code::kNotFound, "it has changed");
  return options.after_read == AfterRead::kDelete ? files.Remove(track.place)
                                                  : MoveAway(files, options, track.place);
}

}  // namespace

void RemoveFinishedFiles(FileSystem& files, const Options& options, Tracks& tracks) {
  std::map<std::string, std::size_t> folders;  // with the length of each one's root
  std::vector<std::uint64_t> removed;
  for (auto& [id, track] : tracks.all()) {
    if (!track.finished || !track.in_sight) continue;
    const Status outcome = RemoveOne(files, options, track);
    if (outcome.ok()) {
      folders.emplace(FolderOf(track.place.path), track.place.root_length);
      removed.push_back(id);
    } else if (outcome.code() != Code::kNotFound) {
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
