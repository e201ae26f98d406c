// Decides which file of a listing each track is about now, and what has been
// lost. It reads only to compare. docs/sources/files.md gives the rules.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "sources/files/adopter.h"

namespace forebay::files {

class Matcher {
 public:
  // A file that is being renamed, copied or written anew may be missing for so long.
  static constexpr Duration kGrace = 3s;

  // All must outlive it.
  Matcher(FileSystem& files, const Options& options, Tracks& tracks)
      : files_(files), options_(options), tracks_(tracks), adopter_(files, options, tracks) {}

  Verdicts Match(const Listing& listing, Instant now);

 private:
  bool KeepIfUnchanged(Track& track);
  void IndexFreeEntries();
  void FindSavedAgain(std::vector<Track*>& missing);
  bool FindByInode(Track& track);
  bool FindByContent(Track& track);
  // True if `entry` has the track's content, which then moves there.
  bool Try(Track& track, const Entry& entry);
  Result<bool> IsFileOf(Content& content, const Stamp& stamp, const Track& track) const;
  void Attach(Track& track, const Entry& entry);
  void NoteStamp(Track& track, const Stamp& stamp);

  // For a track with no file. True if it is to be forgotten.
  bool HandleMissing(Track& track);
  bool AwaitsSuccessor(const Track& track) const;
  bool FindWithoutUnreadEnd(Track& track);
  bool FollowByDescriptor(Track& track);
  bool FindShortCopy(Track& track);
  void NoteLoss(const Track& track, const Entry* successor);

  // The free entries that may be rotations of `origin`, the oldest first. Those that are known to
  // be copies come last, the newest first.
  std::vector<const Entry*> RotationsOf(const std::string& origin) const;
  bool IsFree(const Entry& entry) const { return !taken_[&entry - listing_->entries.data()]; }
  void Take(const Entry& entry) { taken_[&entry - listing_->entries.data()] = true; }

  FileSystem& files_;
  const Options& options_;
  Tracks& tracks_;
  Adopter adopter_;

  // Of one Match.
  const Listing* listing_ = nullptr;
  Instant now_;
  Verdicts verdicts_;
  std::vector<bool> taken_;
  std::set<std::string> copies_;  // the paths of those that have a track
  // With "whole", by origin: the tracks of files that have not been read at all.
  std::unordered_map<std::string, Track*> unopened_;
  std::unordered_multimap<std::uint64_t, const Entry*> free_by_inode_;
  std::multimap<std::string, const Entry*> free_by_origin_;
};

}  // namespace forebay::files
