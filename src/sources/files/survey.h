// Looks through the folders of `paths`.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "sources/files/file_system.h"
#include "sources/files/options.h"

namespace forebay::files {

// Of one source. Each takes about a kilobyte of memory.
constexpr std::size_t kMostFiles = 50'000;

struct Entry {
  Place place;
  Stamp stamp;
  bool wanted = false;  // it matches `paths`. Otherwise it may be a rotation of a file that does.
};

struct Listing {
  std::vector<Entry> entries;  // by path, each once
  // Folders that could not be looked through. Nothing is known of the files below them.
  std::vector<std::string> unseen;
  Status trouble;                   // about the first of those
  std::vector<std::string> links;   // the first few that match `paths`
  std::vector<Place> set_aside;     // files whose removal was begun
  bool has_left_out_files = false;  // new ones, since there are too many
  std::size_t names = 0;
  std::size_t folders = 0;

  const Entry* Find(std::string_view path) const;
  bool Covers(std::string_view path) const;
};

class Survey {
 public:
  struct Bounds {
    std::vector<std::filesystem::path> private_paths;
    std::size_t most_files = 0;
    // True for a file that is followed, whatever it has been renamed to. May be null.
    std::function<bool(std::uint64_t inode)> is_followed;
    // True for the origin of a track. May be null.
    std::function<bool(const std::string& path)> is_origin;
  };

  // `mounts` are the folders that something was mounted on when `paths` led through them. This adds
  // to them, and takes a folder for unseen while its mount is away.
  static Listing Take(FileSystem& files, const Options& options, const Bounds& bounds,
                      std::set<std::string>& mounts);

 private:
  using Identity = std::pair<std::uint64_t, std::uint64_t>;

  Survey(FileSystem& files, const Options& options, const Bounds& bounds,
         std::set<std::string>& mounts)
      : files_(files), options_(options), bounds_(bounds), mounts_(mounts) {}

  Status NotePrivateFiles();
  Status WalkFromRoot(const Pattern& pattern);
  void Walk(const Pattern& pattern, Pattern::Stage stage, const Place& folder,
            std::uint64_t device);
  Status WalkNames(const Pattern& pattern, Pattern::Stage stage, const Place& folder,
                   std::uint64_t device, std::vector<std::string> names);
  bool MayBeRotation(const Pattern& pattern, Pattern::Stage stage, const Named& named) const;
  void CheckMounts(const Pattern& pattern, const std::string& real_root);
  Status NoteMoveFolders();
  bool IsMoveFolder(const std::string& path, const Stamp& stamp) const;
  // True for a file that has a track, or may be a rotation of one that has.
  bool IsKnown(const Entry& entry) const;
  void AddEntry(Entry entry);
  void LeaveOutNewFiles();
  void NoteUnseen(const std::string& folder, const Status& why);

  FileSystem& files_;
  const Options& options_;
  const Bounds& bounds_;
  std::set<std::string>& mounts_;
  std::set<Identity> private_;
  std::set<std::string> move_folders_;  // in lower case
  std::set<Identity> move_identities_;
  Listing listing_;
};

}  // namespace forebay::files
