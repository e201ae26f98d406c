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
    if (entry.wanted) Add(entry, path, /*passed=*/false);
    return;
  }
  const auto family = families_.find(ancestry.origin);
  const bool is_known = family != families_.end();
  if (!entry.wanted && !is_known && !tracks_.folders().surveyed)
    return Add(entry, ancestry.origin, /*passed=*/true);

  const Result<bool> is_copy = IsCopy(entry, ancestry.origin);
  if (!is_copy.ok() && !IsLasting(is_copy.status()))
    return verdicts_->Postpone(ancestry.origin, entry, is_copy.status());
  const bool is_rotation = !ancestry.in_middle || (is_known && family->second.rotates_in_middle);
  const bool is_its_own = entry.wanted && ancestry.in_middle;
  const auto copy = copies_.find(path);
  const bool has_waited = copy != copies_.end() && now_ >= copy->second.since + kLongestCopying;
  if (is_copy.value_or(false) && !(is_its_own && has_waited)) return;
  Add(entry, is_its_own ? path : ancestry.origin, /*passed=*/!entry.wanted && !is_rotation);
}

Result<bool> Adopter::IsCopy(const Entry& entry, const std::string& origin) {
  const std::string& path = entry.place.path;
  const Entry* unzipped = listing_->Find(WithoutZipEnding(path));
  const bool is_being_zipped = unzipped != nullptr && unzipped != &entry &&
                               unzipped->stamp.modified_ns <= entry.stamp.modified_ns;
  if (is_being_zipped) return true;
  const Entry* original = listing_->Find(origin);
  if (original == nullptr) return false;
  const Track* current = families_.contains(origin) ? families_.at(origin).current : nullptr;
  Copy copy{.stamp = entry.stamp, .since = now_};
  if (const auto earlier = earlier_copies_.find(path);
      earlier != earlier_copies_.end() && earlier->second.stamp.SameSizeAndTime(entry.stamp)) {
    copy = earlier->second;
    if (current != nullptr && copy.read_by == current->id) {
      copies_[path] = copy;
      return true;
    }
  }

  ASSIGN_OR_RETURN(const auto mine, OpenContent(files_, entry.place, entry.stamp));
  ASSIGN_OR_RETURN(const Fingerprint print, Fingerprint::OfEnds(*mine));
  ASSIGN_OR_RETURN(const auto theirs, OpenContent(files_, original->place, original->stamp));
  ASSIGN_OR_RETURN(const bool repeats, print.Begins(*theirs, Fingerprint::Care::kEnds));
  if (repeats && current != nullptr && current->progress.read.length >= print.length)
    copy.read_by = current->id;
  if (repeats) copies_[path] = copy;
  if (repeats || current == nullptr) return repeats;
  // The original may have been truncated since its track was confirmed.
  ASSIGN_OR_RETURN(const bool intact,
                   current->progress.read.Begins(*theirs, Fingerprint::Care::kEnds));
  if (intact) return false;
  return Fail(Code::kNotFound, "it is being rotated");
}

void Adopter::Add(const Entry& entry, const std::string& origin, bool passed) {
  Track track{.origin = origin, .place = entry.place, .stamp = entry.stamp, .passed = passed};
  // If it cannot be opened, reading it will say why.
  const auto content = OpenContent(files_, entry.place, entry.stamp);
  if (content.status().code() == Code::kNotFound || content.status().code() == Code::kAborted)
    return verdicts_->Postpone(origin, entry, content.status());
  if (content.ok()) {
    track.zipped = (*content)->zipped();
    track.opening = OpeningOf(**content).value_or("");
    if (passed && !track.zipped)
      track.progress.read = Fingerprint::OfEnds(**content).value_or(Fingerprint());
  }
  if (const auto family = families_.find(origin);
      !passed && family != families_.end() && family->second.latest != nullptr) {
    track.progress.head = family->second.latest->progress.head;
    track.progress.charset = family->second.latest->progress.charset;
  }
  track.in_sight = track.seen = true;
  track.ready = track.has_unread();
  track.quiet_since = now_;
  track.confirm_at = now_ + kCoarsestTick;
  if (tracks_.folders().surveyed) track.changed_at = now_;
  tracks_.Add(std::move(track));
}

}  // namespace forebay::files
