#include "sources/files/adopter.h"

#include <algorithm>

#include "sources/files/rotated_name.h"

namespace forebay::files {
namespace {

// Two sensors' files may be alike, so one that `paths` names is taken for a copy only so long.
constexpr Duration kLongestCopying = 10s;

}  // namespace

void Adopter::Adopt(const Listing& listing, Instant now, const std::vector<bool>& taken,
                    Verdicts& verdicts) {
  listing_ = &listing;
  now_ = now;
  verdicts_ = &verdicts;
  earlier_copies_ = std::exchange(copies_, {});
  if (std::ranges::count(taken, false) == 0) return;
  FindFamilies();

  // A file that has two names is read once. Some shares give every file the inode 0 or 1.
  std::set<std::pair<std::uint64_t, std::uint64_t>> inodes;
  std::vector<const Entry*> free;
  for (std::size_t i = 0; i < taken.size(); ++i) {
    const Entry& entry = listing.entries[i];
    if (taken[i]) inodes.emplace(entry.stamp.device, entry.stamp.inode);
    if (!taken[i]) free.push_back(&entry);
  }
  std::ranges::sort(free, IsOlder);
  std::vector<std::pair<const Entry*, Ancestry>> in_order;
  for (const Entry* entry : free) {
    const Stamp& stamp = entry->stamp;
    if (stamp.inode <= 1 || inodes.emplace(stamp.device, stamp.inode).second)
      in_order.emplace_back(entry, AncestryOf(*entry));
  }
  std::ranges::stable_partition(in_order,
                                [](const auto& one) { return !one.second.origin.empty(); });
  for (const auto& [entry, ancestry] : in_order) Consider(*entry, ancestry);
  families_.clear();
}

void Adopter::FindFamilies() {
  if (!options_.tails()) return;
  for (const auto& [id, track] : tracks_.all()) {
    Family& family = families_[track.origin];
    if (track.in_sight && !track.rotated()) family.current = &track;
    if (!track.in_sight && !track.rotated()) family.lost = &track;
    if (track.in_sight && track.rotated() && !track.is_copy) family.rotations.push_back(&track);
    if (!track.progress.head.empty() || !track.progress.charset.empty()) family.latest = &track;
    family.rotates_in_middle |=
        !track.passed && track.rotated() &&
        IsRotationOf(track.place.path, track.origin, /*only_in_middle=*/true);
  }
}

Adopter::Ancestry Adopter::AncestryOf(const Entry& entry) const {
  if (!options_.tails()) return {};
  Ancestry only_by_name;
  for (const EarlierName& earlier : EarlierNames(NameOf(entry.place.path))) {
    std::string origin = std::string(FolderOf(entry.place.path)) + earlier.name;
    if (!options_.Wants(origin)) continue;
    if (families_.contains(origin) || listing_->Find(origin) != nullptr)
      return {std::move(origin), earlier.in_middle};
    if (!entry.wanted && only_by_name.origin.empty())
      only_by_name = {std::move(origin), earlier.in_middle};
  }
  return only_by_name;
}

void Adopter::Consider(const Entry& entry, const Ancestry& ancestry) {
  const std::string& path = entry.place.path;
  if (verdicts_->undecided.contains(path) || verdicts_->undecided.contains(ancestry.origin)) return;
  if (ancestry.origin.empty()) {
    if (entry.wanted) Add(entry, path, Role::kRead);
    return;
  }
  const auto family = families_.find(ancestry.origin);
  const bool is_known = family != families_.end();
  if (!entry.wanted && !is_known && !tracks_.folders().surveyed)
    return Add(entry, ancestry.origin, Role::kPassed);

  const Result<Repeats> found = WhatItRepeats(entry, ancestry.origin);
  if (!found.ok() && !IsLasting(found.status()))
    return verdicts_->Postpone(ancestry.origin, entry, found.status());
  const Repeats repeats = found.value_or(Repeats::kNothing);
  const bool is_rotation = !ancestry.in_middle || (is_known && family->second.rotates_in_middle);
  if (entry.wanted && ancestry.in_middle) {
    if (repeats == Repeats::kNothing || now_ >= copies_.at(path).since + kLongestCopying)
      Add(entry, path, Role::kRead);
  } else if (repeats == Repeats::kNothing) {
    Add(entry, ancestry.origin, entry.wanted || is_rotation ? Role::kRead : Role::kPassed);
  } else if (repeats == Repeats::kForGood && is_rotation) {
    Add(entry, ancestry.origin, Role::kCopy);
  }
}

Result<Adopter::Repeats> Adopter::WhatItRepeats(const Entry& entry, const std::string& origin) {
  const std::string& path = entry.place.path;
  const auto earlier = earlier_copies_.find(path);
  const bool was_copy =
      earlier != earlier_copies_.end() && earlier->second.stamp.SameSizeAndTime(entry.stamp);
  Copy copy = was_copy ? earlier->second : Copy{.stamp = entry.stamp, .since = now_};
  const Entry* unzipped = listing_->Find(WithoutZipEnding(path));
  const bool is_being_zipped = unzipped != nullptr && unzipped != &entry &&
                               unzipped->stamp.modified_ns <= entry.stamp.modified_ns;
  // Unzipping takes long, so it is done once, when the file has stopped growing.
  const bool compares = !is_being_zipped || (was_copy && !copy.is_unlike);
  Result<Repeats> repeats = compares ? Compare(entry, origin, was_copy) : Repeats::kForNow;
  if (is_being_zipped && repeats.value_or(Repeats::kNothing) == Repeats::kNothing) {
    copy.is_unlike = true;
    repeats = Repeats::kForNow;
  }
  if (repeats.ok() && *repeats != Repeats::kNothing) copies_[path] = copy;
  return repeats;
}

Result<bool> Adopter::Begins(const Fingerprint& print, const Place& place, const Stamp& stamp) {
  ASSIGN_OR_RETURN(const auto content, OpenContent(files_, place, stamp));
  return print.Begins(*content, Fingerprint::Care::kEnds);
}

Result<Adopter::Repeats> Adopter::Compare(const Entry& entry, const std::string& origin,
                                          bool was_copy) {
  const Family none;
  const Family& family = families_.contains(origin) ? families_.at(origin) : none;
  const Entry* original = listing_->Find(origin);
  if (original == nullptr && family.rotations.empty()) return Repeats::kNothing;
  ASSIGN_OR_RETURN(const auto mine, OpenContent(files_, entry.place, entry.stamp));
  ASSIGN_OR_RETURN(const std::string opening, OpeningOf(*mine));
  ASSIGN_OR_RETURN(const Fingerprint print, Fingerprint::OfEnds(*mine));
  const Track* current = family.current;
  if (original != nullptr) {
    ASSIGN_OR_RETURN(const bool repeats, Begins(print, original->place, original->stamp));
    if (repeats) {
      const bool is_read = current != nullptr && current->progress.read.length >= print.length;
      return is_read ? Repeats::kForGood : Repeats::kForNow;
    }
  }
  if (original != nullptr && current != nullptr) {
    // The original may have been truncated since its track was confirmed.
    ASSIGN_OR_RETURN(const auto theirs, OpenContent(files_, original->place, original->stamp));
    ASSIGN_OR_RETURN(const bool begins,
                     current->progress.read.Begins(*theirs, Fingerprint::Care::kEnds));
    if (!begins) return Fail(Code::kNotFound, "it is being rotated");
  }
  // A file that `paths` names may be another sensor's.
  if (entry.wanted && IsRotationOf(entry.place.path, origin, /*only_in_middle=*/true))
    return Repeats::kNothing;
  for (const Track* rotation : family.rotations) {
    // A later rotation may have the same lines as an earlier one, and is still no copy.
    const bool is_later = entry.stamp.modified_ns > rotation->stamp.modified_ns && !was_copy;
    if (is_later || rotation->place.path.empty() ||
        !opening.starts_with(rotation->opening.substr(0, opening.size())))
      continue;
    const Result<bool> repeats = Begins(print, rotation->place, rotation->stamp);
    if (!repeats.ok() && !IsLasting(repeats.status())) return repeats.status();
    if (repeats.value_or(false)) return Repeats::kForGood;
  }
  return Repeats::kNothing;
}

void Adopter::Add(const Entry& entry, const std::string& origin, Role role) {
  const bool passed = role != Role::kRead;
  Track track{.origin = origin,
              .place = entry.place,
              .stamp = entry.stamp,
              .passed = passed,
              .is_copy = role == Role::kCopy};
  // If it cannot be opened, reading it will say why.
  const auto content = OpenContent(files_, entry.place, entry.stamp);
  if (content.status().code() == Code::kNotFound || content.status().code() == Code::kAborted)
    return verdicts_->Postpone(origin, entry, content.status());
  if (content.ok()) {
    track.zipped = (*content)->zipped();
    track.opening = OpeningOf(**content).value_or("");
    track.NoteUnreadEnd(**content);
    if (track.is_copy || (passed && !track.zipped))
      track.progress.read = Fingerprint::OfEnds(**content).value_or(Fingerprint());
  }
  if (const auto found = families_.find(origin); !passed && found != families_.end()) {
    Family& family = found->second;
    if (family.latest != nullptr) track.progress.InheritHead(family.latest->progress);
    if (const Track* lost = std::exchange(family.lost, nullptr)) {
      track.follows_lost_file = true;
      // An editor that saves a file under a new inode does not go on with the old one's line.
      track.progress.after_cut =
          lost->ends_mid_record() && (entry.stamp.SameInode(lost->stamp) || track.rotated());
    }
  }
  track.in_sight = track.seen = true;
  track.ready = track.has_unread();
  track.quiet_since = now_;
  track.confirm_at = now_ + kCoarsestTick;
  if (tracks_.folders().surveyed) track.changed_at = now_;
  tracks_.Add(std::move(track));
}

}  // namespace forebay::files
