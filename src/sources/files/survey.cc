#include "sources/files/survey.h"

#include <algorithm>

#include "base/text.h"
#include "sources/files/aside_name.h"
#include "sources/files/rotated_name.h"

namespace forebay::files {
namespace {

// Each call must end soon on a slow share, or it would be reported as hanging.
constexpr std::size_t kNamesInACall = 250;

std::string_view PathOf(const Entry& entry) { return entry.place.path; }

// The folder itself, and then each above it.
std::vector<std::string> FoldersUpFrom(std::string_view folder) {
  std::vector<std::string> all = {std::string(folder)};
  while (folder.size() > 1)
    all.emplace_back(folder = FolderOf(folder.substr(0, folder.size() - 1)));
  return all;
}

}  // namespace

const Entry* Listing::Find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(entries, path, {}, PathOf);
  return found != entries.end() && found->place.path == path ? &*found : nullptr;
}

bool Listing::Covers(std::string_view path) const {
  return std::ranges::none_of(
      unseen, [path](const std::string& folder) { return path.starts_with(folder); });
}

Listing Survey::Take(FileSystem& files, const Options& options, const Bounds& bounds,
                     std::set<std::string>& mounts) {
  Survey survey(files, options, bounds, mounts);
  Status known = survey.NoteMoveFolders();
  // It is asked twice, since an editor may replace such a file in between.
  known.Update(survey.NotePrivateFiles());
  for (const Pattern& pattern : options.patterns) {
    if (const Status walked = survey.WalkFromRoot(pattern); !walked.ok())
      survey.NoteUnseen(pattern.root(), walked);
  }
  known.Update(survey.NotePrivateFiles());
  if (!known.ok()) survey.NoteUnseen("/", known);

  Listing& listing = survey.listing_;
  std::erase_if(listing.entries, [&](const Entry& entry) {
    return !known.ok() || survey.private_.contains({entry.stamp.device, entry.stamp.inode});
  });
  std::ranges::sort(listing.entries, [](const Entry& a, const Entry& b) {
    const int order = a.place.path.compare(b.place.path);
    return order != 0 ? order < 0 : a.wanted > b.wanted;
  });
  const auto repeats = std::ranges::unique(listing.entries, {}, PathOf);
  listing.entries.erase(repeats.begin(), repeats.end());
  if (listing.entries.size() > bounds.most_files) survey.LeaveOutNewFiles();
  if (listing.has_left_out_files) {
    listing.trouble.Update(Fail(Code::kResourceExhausted,
                                "over {} files match `paths`, and the rest wait; remove old ones",
                                bounds.most_files));
  }
  return std::move(listing);
}

Status Survey::NoteMoveFolders() {
  if (options_.after_read != AfterRead::kMove) return Ok();
  std::vector<std::string> paths;
  for (const Pattern& pattern : options_.patterns)
    move_folders_.insert(Lower(paths.emplace_back(options_.MoveFolder(pattern.root()))));
  ASSIGN_OR_RETURN(const FoundEach each, files_.StatPaths(std::move(paths)));
  for (const std::optional<Found>& found : each) {
    if (found) move_identities_.emplace(found->stamp.device, found->stamp.inode);
  }
  return Ok();
}

// A link, or a share that ignores letter case, gives it other names. Some shares give everything
// the inode 0 or 1.
bool Survey::IsMoveFolder(const std::string& path, const Stamp& stamp) const {
  if (stamp.inode <= 1) return move_folders_.contains(Lower(path));
  return move_identities_.contains({stamp.device, stamp.inode}) ||
         (options_.after_read == AfterRead::kMove &&
          std::ranges::any_of(options_.patterns, [&](const Pattern& pattern) {
            return options_.MoveFolder(pattern.root()) == path;
          }));
}

bool Survey::IsKnown(const Entry& entry) const {
  if (!bounds_.is_origin) return false;
  const std::string& path = entry.place.path;
  if (bounds_.is_origin(path) || (entry.stamp.inode > 1 && bounds_.is_followed(entry.stamp.inode)))
    return true;
  return options_.tails() &&
         std::ranges::any_of(EarlierNames(NameOf(path)), [&](const EarlierName& earlier) {
           return bounds_.is_origin(std::string(FolderOf(path)) + earlier.name);
         });
}

// A known file that was left out would be taken for gone, so only new ones wait.
void Survey::AddEntry(Entry entry) {
  const std::size_t count = listing_.entries.size();
  if (count < bounds_.most_files || (count < 3 * bounds_.most_files && IsKnown(entry)))
    return listing_.entries.push_back(std::move(entry));
  listing_.has_left_out_files = true;
  if (count >= 3 * bounds_.most_files && listing_.Covers("/")) listing_.unseen.emplace_back("/");
}

void Survey::LeaveOutNewFiles() {
  const std::size_t known =
      std::ranges::count_if(listing_.entries, [this](const Entry& one) { return IsKnown(one); });
  std::size_t room = bounds_.most_files - std::min(known, bounds_.most_files);
  listing_.has_left_out_files |= listing_.entries.size() > known + room;
  std::vector<Entry> kept;
  for (Entry& entry : listing_.entries) {
    const bool is_new = !IsKnown(entry);
    if (is_new && room == 0) continue;
    room -= is_new ? 1 : 0;
    kept.push_back(std::move(entry));
  }
  listing_.entries = std::move(kept);
}

Status Survey::NotePrivateFiles() {
  std::vector<std::string> paths;
  for (const std::filesystem::path& path : bounds_.private_paths) {
    // Editors and the relay itself leave copies under these names.
    for (const char* ending : {"", "~", ".new", ".bak", ".old"})
      paths.push_back(path.string() + ending);
  }
  ASSIGN_OR_RETURN(const FoundEach each, files_.StatPaths(std::move(paths)));
  for (const std::optional<Found>& found : each) {
    if (found) private_.emplace(found->stamp.device, found->stamp.inode);
  }
  return Ok();
}

void Survey::NoteUnseen(const std::string& folder, const Status& why) {
  listing_.unseen.push_back(folder);
  // A folder that is missing may be on a share that is about to be mounted.
  const Code code = why.code() == Code::kNotFound ? Code::kUnavailable : why.code();
  listing_.trouble.Update(
      Fail(code, "cannot read the folder {}: {}", Printable(folder), Message(why)));
}

Status Survey::WalkFromRoot(const Pattern& pattern) {
  const std::string& root = pattern.root();
  ASSIGN_OR_RETURN(const std::string real_root, files_.RealFolder(root));
  const std::vector<std::string> above = FoldersUpFrom(real_root);
  ASSIGN_OR_RETURN(const FoundEach each, files_.StatPaths(above));
  for (std::size_t i = 0; i < each.size(); ++i) {
    if (!each[i]) return Fail(Code::kUnavailable, "it cannot be reached");
    if (private_.contains({each[i]->stamp.device, each[i]->stamp.inode}))
      return Invalid("it belongs to the relay's own log or secrets");
    if (i > 0 && each[i]->stamp.device != each[i - 1]->stamp.device) mounts_.insert(above[i - 1]);
  }
  if (IsMoveFolder(root, each.front()->stamp))
    return Invalid("move_to leads to this folder, so its files would be read again");
  Walk(pattern, pattern.AtRoot(), {root, root.size()}, each.front()->stamp.device);
  // Last, so that a share which went away during the walk is not taken for an empty one.
  CheckMounts(pattern, real_root);
  return Ok();
}

void Survey::CheckMounts(const Pattern& pattern, const std::string& real_root) {
  const std::string& root = pattern.root();
  std::set<std::string> expected = mounts_;
  for (const std::string& mount : files_.MountsOfMachine().value_or(std::vector<std::string>())) {
    if (real_root.starts_with(mount)) {
      expected.insert(mount);
    } else if (mount.starts_with(real_root)) {
      const std::string below = root + mount.substr(real_root.size());
      if (pattern.LeadsInto(below)) expected.insert(below);
    }
  }
  for (const std::string& mount : expected) {
    const bool is_above = real_root.starts_with(mount);
    if (mount == "/" || (!is_above && !mount.starts_with(root))) continue;
    const FoundEach pair = files_.StatPaths({mount, mount + ".."}).value_or(FoundEach(2));
    if (pair[0] && pair[1] && pair[0]->stamp.device != pair[1]->stamp.device) continue;
    const std::string& folder = is_above ? root : mount;
    NoteUnseen(folder, Fail(Code::kUnavailable, "nothing is mounted on {}", Printable(mount)));
    // What lies in the bare folder is not the share's.
    std::erase_if(listing_.entries,
                  [&](const Entry& entry) { return entry.place.path.starts_with(folder); });
  }
}

bool Survey::MayBeRotation(const Pattern& pattern, Pattern::Stage stage, const Named& named) const {
  if (!options_.tails()) return false;
  if (bounds_.is_followed && bounds_.is_followed(named.inode)) return true;
  return std::ranges::any_of(EarlierNames(named.name), [&](const EarlierName& earlier) {
    return pattern.MatchesFile(stage, earlier.name);
  });
}

void Survey::Walk(const Pattern& pattern, Pattern::Stage stage, const Place& folder,
                  std::uint64_t device) {
  constexpr std::size_t kLongestPath = 4096;
  Result<std::vector<Named>> all = files_.List(folder);
  if (folder.path.size() > kLongestPath) all = Invalid("its path is too long");
  Status outcome = all.status();
  ++listing_.folders;
  std::vector<std::string> names;
  for (std::size_t i = 0; outcome.ok() && i < all->size(); ++i) {
    Named& named = (*all)[i];
    ++listing_.names;
    if (const std::string_view former = NameBeforeAside(named.name); !former.empty()) {
      if (pattern.MatchesFile(stage, std::string(former)) &&
          listing_.set_aside.size() < kNamesInACall)
        listing_.set_aside.push_back({folder.path + named.name, folder.root_length});
    } else if (pattern.MatchesFile(stage, named.name) ||
               (named.type != FileType::kFile && pattern.Enter(stage, named.name) != 0) ||
               (named.type != FileType::kFolder && MayBeRotation(pattern, stage, named))) {
      names.push_back(std::move(named.name));
    }
    if (!names.empty() && (names.size() == kNamesInACall || i + 1 == all->size()))
      outcome = WalkNames(pattern, stage, folder, device, std::exchange(names, {}));
  }
  const bool was_removed =
      outcome.code() == Code::kNotFound && folder.path.size() > folder.root_length;
  // Only root may look into this one, which every ext4 volume has.
  if (!outcome.ok() && !was_removed && !folder.path.ends_with("/lost+found/"))
    NoteUnseen(folder.path, outcome);
}

Status Survey::WalkNames(const Pattern& pattern, Pattern::Stage stage, const Place& folder,
                         std::uint64_t device, std::vector<std::string> names) {
  constexpr std::size_t kMostLinks = 10;
  ASSIGN_OR_RETURN(const FoundEach each, files_.Stat(folder, names));
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!each[i] || private_.contains({each[i]->stamp.device, each[i]->stamp.inode})) continue;
    const auto& [type, stamp] = *each[i];
    Place place{folder.path + names[i], folder.root_length};
    const bool wanted = pattern.MatchesFile(stage, names[i]);
    if (type == FileType::kFile &&
        (wanted || MayBeRotation(pattern, stage, {names[i], type, stamp.inode}))) {
      AddEntry({std::move(place), stamp, wanted});
    } else if (type == FileType::kLink && wanted && listing_.links.size() < kMostLinks) {
      listing_.links.push_back(place.path);
    } else if (type == FileType::kFolder && wanted && !pattern.has_wildcard()) {
      listing_.trouble.Update(Fail(Code::kInvalidArgument,
                                   "{0} is a folder; write {0}/* for its files",
                                   Printable(place.path)));
    } else if (const Pattern::Stage inside = pattern.Enter(stage, names[i]);
               type == FileType::kFolder && inside != 0) {
      place.path += '/';
      if (IsMoveFolder(place.path, stamp)) continue;
      if (stamp.device != device) mounts_.insert(place.path);
      Walk(pattern, inside, place, stamp.device);
    }
  }
  return Ok();
}

}  // namespace forebay::files
