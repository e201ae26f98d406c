// Gives a track to each file that has none, unless it only repeats a file that has one.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "sources/files/comparing.h"
#include "sources/files/tracks.h"

namespace forebay::files {

class Adopter {
 public:
  // All must outlive it.
  Adopter(FileSystem& files, const Options& options, Tracks& tracks)
      : files_(files), options_(options), tracks_(tracks) {}

  // `taken` says for each entry whether a track has it. Tracks that have just been given up must
  // still be there, since their successors inherit from them.
  void Adopt(const Listing& listing, Instant now, const std::vector<bool>& taken,
             Verdicts& verdicts);

 private:
  // The tracks of one origin.
  struct Family {
    const Track* current = nullptr;  // its file is at the origin
    const Track* latest = nullptr;   // of those that have a head or a charset
    const Track* lost = nullptr;     // it was at the origin, and has just been given up
    std::vector<const Track*> rotations;
    bool rotates_in_middle = false;
  };
  // What a file's name says that it was.
  struct Ancestry {
    std::string origin;  // empty if nothing
    bool in_middle = false;
  };
  // A file that repeats the one that it seems to be a rotation of.
  struct Copy {
    Stamp stamp;
    Instant since;
    bool is_unlike = false;  // only its name says that it is a copy
  };
  enum class Repeats {
    kNothing,
    kForNow,   // it may yet be all that is left of its original
    kForGood,  // a track answers for all its bytes
  };
  enum class Role { kRead, kPassed, kCopy };

  void FindFamilies();
  Ancestry AncestryOf(const Entry& entry) const;
  void Consider(const Entry& entry, const Ancestry& ancestry);
  Result<Repeats> WhatItRepeats(const Entry& entry, const std::string& origin);
  Result<Repeats> Compare(const Entry& entry, const std::string& origin, bool was_copy);
  Result<bool> Begins(const Fingerprint& print, const Place& place, const Stamp& stamp);
  void Add(const Entry& entry, const std::string& origin, Role role);

  FileSystem& files_;
  const Options& options_;
  Tracks& tracks_;
  std::map<std::string, Copy> copies_;  // by path

  // Of one call.
  const Listing* listing_ = nullptr;
  Instant now_;
  Verdicts* verdicts_ = nullptr;
  std::unordered_map<std::string, Family> families_;
  std::map<std::string, Copy> earlier_copies_;
};

}  // namespace forebay::files
