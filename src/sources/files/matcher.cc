#include "sources/files/matcher.h"

#include <algorithm>

#include "base/text.h"
#include "sources/files/rotated_name.h"

namespace forebay::files {
namespace {

// A file up to this size is compared byte for byte at each change.
constexpr std::int64_t kSmallFileBytes = 256 << 10;
// A file that has been quiet for so long is taken to have had no last words.
constexpr Duration kLongQuiet = 1h;

}  // namespace

Verdicts Matcher::Match(const Listing& listing, Instant now) {
  listing_ = &listing;
  now_ = now;
  taken_.assign(listing.entries.size(), false);
  copies_.clear();
  unopened_.clear();
  std::vector<Track*> missing;
  std::vector<Track*> copies;
  for (auto& [id, track] : tracks_.all()) {
    track.in_sight = false;
    if (!options_.tails() && track.progress.read.length == 0 && !track.finished)
      unopened_[track.origin] = &track;
    if (track.is_copy) {
      copies_.insert(track.place.path);
      copies.push_back(&track);
    } else if (!KeepIfUnchanged(track)) {
      missing.push_back(&track);
    }
  }
  IndexFreeEntries();
  FindSavedAgain(missing);
  std::erase_if(missing, [this](Track* track) { return FindByInode(*track); });
  // The less a track knows of its file, the more files it fits, so the later it chooses.
  std::ranges::stable_sort(missing, std::greater(), [](const Track* track) {
    return std::max(track->progress.read.length, std::ssize(track->opening));
  });
  std::erase_if(missing, [this](Track* track) { return FindByContent(*track); });
  std::vector<std::uint64_t> ended;
  for (Track* track : missing) {
    if (HandleMissing(*track)) ended.push_back(track->id);
  }
  std::erase_if(copies, [this](Track* copy) { return KeepIfUnchanged(*copy); });
  for (Track* copy : copies) {
    if (FindByInode(*copy) || FindByContent(*copy)) continue;
    // It has grown, or has become the rotation of the file that it was copied from.
    const Entry* same = listing.Find(copy->place.path);
    if ((same != nullptr && same->stamp.SameInode(copy->stamp)) || HandleMissing(*copy))
      ended.push_back(copy->id);
  }
  adopter_.Adopt(listing, now, taken_, verdicts_);
  for (const std::uint64_t id : ended) tracks_.Erase(id);
  tracks_.folders().surveyed |= listing.unseen.empty() && verdicts_.undecided.empty();
  return std::exchange(verdicts_, {});
}

bool Matcher::KeepIfUnchanged(Track& track) {
  const Entry* entry = listing_->Find(track.place.path);
  if (entry == nullptr || !IsFree(*entry) || !entry->stamp.SameSizeAndTime(track.stamp) ||
      entry->stamp.changed_ns != track.stamp.changed_ns)
    return false;
  if (tracks_.IsNewlyWanted(track, entry->wanted)) return false;
  const bool may_hide_a_write = options_.tails() && !track.zipped && !track.passed;
  const bool in_doubt = !track.seen || now_ >= track.confirm_at ||
                        (track.confirm_at != kNever && !entry->stamp.SameInode(track.stamp));
  if (may_hide_a_write && in_doubt) return false;
  Attach(track, *entry);
  return true;
}

void Matcher::IndexFreeEntries() {
  free_by_inode_.clear();
  free_by_origin_.clear();
  for (const Entry& entry : listing_->entries) {
    if (!IsFree(entry)) continue;
    free_by_inode_.emplace(entry.stamp.inode, &entry);
    if (!options_.tails()) continue;
    for (const EarlierName& earlier : EarlierNames(NameOf(entry.place.path)))
      free_by_origin_.emplace(std::string(FolderOf(entry.place.path)) + earlier.name, &entry);
  }
}

std::vector<const Entry*> Matcher::RotationsOf(const std::string& origin) const {
  std::vector<const Entry*> entries;
  for (auto [at, end] = free_by_origin_.equal_range(origin); at != end; ++at) {
    if (IsFree(*at->second)) entries.push_back(at->second);
  }
  std::ranges::sort(entries, IsOlder);
  std::ranges::reverse(std::ranges::stable_partition(
      entries, [this](const Entry* entry) { return !copies_.contains(entry->place.path); }));
  return entries;
}

// A file that was caught in the middle of being saved again has got a second track. Once it has its
// old lines again, the first track goes on.
void Matcher::FindSavedAgain(std::vector<Track*>& missing) {
  if (unopened_.empty() || options_.after_read != AfterRead::kKeep) return;
  std::set<const Track*> settled;
  std::vector<std::uint64_t> drafts;
  for (Track* track : missing) {
    const auto draft = unopened_.find(track->origin);
    const Entry* entry = listing_->Find(track->origin);
    if (track->progress.read.length == 0 || draft == unopened_.end() || entry == nullptr ||
        !IsFree(*entry))
      continue;
    const auto content = OpenContent(files_, entry->place, entry->stamp);
    if (!content.ok() || !IsFileOf(**content, entry->stamp, *draft->second).value_or(false) ||
        !Try(*track, *entry))
      continue;
    settled.insert({track, draft->second});
    drafts.push_back(draft->second->id);
    unopened_.erase(draft);
  }
  std::erase_if(missing, [&](const Track* track) { return settled.contains(track); });
  for (const std::uint64_t id : drafts) tracks_.Erase(id);
}

bool Matcher::FindByInode(Track& track) {
  std::vector<const Entry*> entries;
  for (auto [at, end] = free_by_inode_.equal_range(track.stamp.inode); at != end; ++at) {
    const Entry& entry = *at->second;
    if (!IsFree(entry) || !entry.stamp.SameInode(track.stamp)) continue;
    // With no time of birth, a new file that has the inode and the header of an old one would pass
    // for that. A rename leaves the size and time as they were, but empty files are all alike. A
    // rotation that has grown is left to FindByContent, since a later copy may have this inode.
    const bool looks_renamed =
        entry.stamp.SameSizeAndTime(track.stamp) && (entry.stamp.size > 0 || entry.wanted);
    const bool may_be_reused =
        entry.stamp.born_ns == 0 && entry.place.path != track.place.path && !looks_renamed;
    if (may_be_reused && track.progress.read.length < Fingerprint::kWindow) continue;
    entries.insert(entry.place.path == track.place.path ? entries.begin() : entries.end(), &entry);
  }
  return std::ranges::any_of(entries, [&](const Entry* entry) { return Try(track, *entry); });
}

bool Matcher::FindByContent(Track& track) {
  if (!listing_->Covers(track.origin)) return false;
  // A file that was to be taken away has gone, and one with the same bytes is a new delivery.
  if (track.finished && options_.after_read != AfterRead::kKeep) return false;
  std::vector<const Entry*> entries = RotationsOf(track.origin);
  // Of several files that begin alike, the one that was last written when this was comes first.
  std::ranges::stable_partition(entries, [&](const Entry* entry) {
    return entry->stamp.modified_ns >= track.stamp.modified_ns &&
           !copies_.contains(entry->place.path);
  });
  if (const Entry* same = listing_->Find(track.place.path); same != nullptr && IsFree(*same)) {
    if (!same->stamp.SameInode(track.stamp)) entries.push_back(same);
  }
  const bool is_blank = track.progress.read.length == 0 && track.opening.empty();
  return std::ranges::any_of(entries, [&](const Entry* entry) {
    if (is_blank && track.rotated() && !entry->stamp.SameSizeAndTime(track.stamp)) return false;
    return Try(track, *entry);
  });
}

Result<bool> Matcher::IsFileOf(Content& content, const Stamp& stamp, const Track& track) const {
  const Fingerprint& read = track.progress.read;
  const bool same_inode = stamp.SameInode(track.stamp);
  // The last line may have been longer than what was read of it.
  if (!options_.tails() && track.progress.open_ended && stamp.size != track.stamp.size) {
    ASSIGN_OR_RETURN(const std::string_view next, content.Read(read.length, 1));
    if (track.progress.lines == 0 || (next != "\n" && next != "\r")) return false;
  }
  const bool delivered_again = track.finished && stamp.size == track.stamp.size &&
                               stamp.modified_ns != track.stamp.modified_ns;
  if (options_.after_read != AfterRead::kKeep && delivered_again) return false;
  if (read.length == 0 && same_inode && stamp.size < track.stamp.size && !track.opening.empty())
    return false;
  if (read.length < std::ssize(track.opening)) {
    ASSIGN_OR_RETURN(const std::string opening, OpeningOf(content));
    if (!opening.starts_with(track.opening)) return false;
  }
  const bool looks_appended = options_.tails() && same_inode && read.length > kSmallFileBytes &&
                              (stamp.size > track.stamp.size || stamp.SameSizeAndTime(track.stamp));
  using Care = Fingerprint::Care;
  ASSIGN_OR_RETURN(
      const bool begins,
      read.Begins(content, track.passed || looks_appended ? Care::kEnds : Care::kEveryByte));
  return begins ? track.FindsUnreadEndIn(content) : false;
}

bool Matcher::Try(Track& track, const Entry& entry) {
  if (tracks_.IsNewlyWanted(track, entry.wanted)) return false;
  const bool same_inode = entry.stamp.SameInode(track.stamp);
  const bool untouched = entry.stamp.SameSizeAndTime(track.stamp);
  const bool only_renamed = untouched && same_inode && entry.place.path != track.place.path;
  // It may be a living file that only has a name like a rotation's, as pump_2.csv beside pump.csv.
  const bool is_neighbour = same_inode && entry.place.path == track.place.path &&
                            IsRotationOf(entry.place.path, track.origin, /*only_in_middle=*/true);
  if (track.passed ? is_neighbour || only_renamed || (untouched && track.zipped)
                   : only_renamed && track.zipped) {
    Attach(track, entry);
    return true;
  }

  Result<std::unique_ptr<Content>> content = OpenContent(files_, entry.place, entry.stamp);
  const Result<bool> holds =
      content.ok() ? IsFileOf(**content, entry.stamp, track) : content.status();
  if (!holds.ok() && same_inode) {
    // Its stamp stays as it was, so that the next survey tries again.
    Take(entry);
    track.lost_since.reset();
    if (holds.status().code() == Code::kNotFound) verdicts_.undecided.insert(track.origin);
    if (holds.status().code() != Code::kNotFound && !track.passed)
      track.fault = Within("cannot read " + Printable(entry.place.path), holds.status());
    return true;
  }
  if (!holds.ok() && !IsLasting(holds.status()))
    verdicts_.Postpone(track.origin, entry, holds.status());
  if (!holds.value_or(false)) return false;

  const Result<std::string_view> next = (*content)->Read(track.progress.read.length, 1);
  const bool all_read = next.ok() && next->empty();
  // A later file may begin with all of it, and must not be passed over in its place.
  if (track.passed && !all_read) return false;
  if (track.opening.empty()) track.opening = OpeningOf(**content).value_or("");
  const bool zipped = (*content)->zipped();
  if (!same_inode || zipped || track.zipped) track.content.reset();
  const bool finished = all_read && (track.finished || zipped);
  if (std::exchange(track.zipped, zipped) != zipped || track.finished != finished)
    tracks_.Touch(track);
  track.finished = finished;
  if (now_ >= track.confirm_at) track.confirm_at = kNever;
  Attach(track, entry);
  if (!track.passed) track.NoteUnreadEnd(**content);
  track.fault = Ok();
  track.ready = !all_read;
  return true;
}

void Matcher::Attach(Track& track, const Entry& entry) {
  Take(entry);
  if (entry.place.path != track.place.path) {
    if (entry.wanted && !track.passed &&
        !(options_.tails() && IsRotationOf(entry.place.path, track.origin)))
      track.origin = entry.place.path;
    track.quiet_since = now_;
    tracks_.Touch(track);
  }
  if (!std::exchange(track.seen, true)) {
    track.quiet_since = now_;
    track.ready = track.has_unread();
  }
  track.place = entry.place;
  track.in_sight = true;
  track.lost_since.reset();
  NoteStamp(track, entry.stamp);
}

void Matcher::NoteStamp(Track& track, const Stamp& stamp) {
  if (!stamp.SameSizeAndTime(track.stamp)) {
    track.changed_at = track.quiet_since = now_;
    track.confirm_at = now_ + kCoarsestTick;
    track.growths_while_held += track.held_since ? 1 : 0;
  }
  if (!stamp.SameSizeAndTime(track.stamp) || stamp.changed_ns != track.stamp.changed_ns ||
      (!stamp.SameInode(track.stamp) && track.confirm_at != kNever))
    tracks_.Touch(track);
  track.stamp = stamp;
}

bool Matcher::HandleMissing(Track& track) {
  if (!listing_->Covers(track.origin)) {
    track.lost_since.reset();
    track.content.reset();
    track.fault = Ok();
    track.seen = false;
    // One of the files that were seen may be its own.
    verdicts_.undecided.insert(track.origin);
    return false;
  }
  if (verdicts_.undecided.contains(track.origin)) return false;
  const Entry* successor = listing_->Find(track.origin);
  if (successor != nullptr && AwaitsSuccessor(track)) return false;
  const bool has_nothing_at_stake = !options_.tails() && track.finished && successor != nullptr;
  if (!track.lost_since) track.lost_since = now_;
  if (now_ < *track.lost_since + kGrace && !has_nothing_at_stake) {
    // An old rotation that is deleted holds nothing up.
    if (!track.rotated() || track.has_unread() || !RotationsOf(track.origin).empty())
      verdicts_.undecided.insert(track.origin);
    return false;
  }
  if (FollowByDescriptor(track)) return false;
  NoteLoss(track, successor);
  return !FindWithoutUnreadEnd(track) && !FindShortCopy(track);
}

// The file at its origin may be the same one, half saved. That is known once it has settled.
bool Matcher::AwaitsSuccessor(const Track& track) const {
  if (options_.tails() || options_.after_read != AfterRead::kKeep || !track.finished ||
      track.progress.read.length == 0)
    return false;
  return IsFree(*listing_->Find(track.origin)) || unopened_.contains(track.origin);
}

// What was read of it may still be there, and must not be read again.
bool Matcher::FindWithoutUnreadEnd(Track& track) {
  if (!track.has_unread() || track.progress.read.length == 0) return false;
  const UnreadEnd lost = std::exchange(track.unread_end, {});
  if (FindByContent(track) || FindByInode(track)) {
    tracks_.Touch(track);
    return true;
  }
  track.unread_end = lost;
  return false;
}

// The file was deleted, or moved to another folder.
bool Matcher::FollowByDescriptor(Track& track) {
  if (!track.content || !options_.tails() || track.finished) return false;
  const Result<Stamp> stamp = track.content->file().Stat();
  if (!stamp.ok() || !IsFileOf(*track.content, *stamp, track).value_or(false)) return false;
  if (!track.place.path.empty()) tracks_.Touch(track);
  track.place = {};
  track.in_sight = true;
  NoteStamp(track, *stamp);
  track.NoteUnreadEnd(*track.content);
  track.ready |= track.has_unread();
  return true;
}

void Matcher::NoteLoss(const Track& track, const Entry* successor) {
  if (track.passed) return;
  const bool replaced = successor != nullptr && !track.rotated();
  if (replaced) verdicts_.rewritten.push_back(track.origin);
  const bool was_lively =
      !track.seen || (track.changed_at && now_ < *track.changed_at + kLongQuiet);
  const bool may_have_grown = options_.tails() && !track.rotated() && (replaced || was_lively);
  if (!track.has_unread() && !may_have_grown) return;
  const std::string amount =
      track.zipped ? "the rest" : FormatBytes(track.stamp.size - track.progress.read.length);
  verdicts_.losses.push_back(fmt::format(
      "{} was {} after line {}, and no whole copy was found; {} written to it since {}",
      Printable(track.origin), replaced ? "truncated or replaced" : "removed", track.progress.lines,
      track.has_unread() ? amount + " had not been read, nor had anything"
                         : "it cannot be known whether anything was",
      FormatMicros(track.stamp.modified_ns / 1000)));
}

// Lines that were written between the copy and the truncation have been read, so the copy ends
// before the track does. It must not be read again.
bool Matcher::FindShortCopy(Track& track) {
  constexpr std::int64_t kSlackNs = 2 * std::chrono::nanoseconds(kCoarsestTick).count();
  const Entry* successor = listing_->Find(track.origin);
  if (track.passed || track.rotated() || successor == nullptr ||
      !successor->stamp.SameInode(track.stamp))
    return false;
  for (const Entry* entry : RotationsOf(track.origin)) {
    if (entry->stamp.modified_ns - kSlackNs > track.stamp.modified_ns) continue;
    const auto content = OpenContent(files_, entry->place, entry->stamp);
    const Result<Fingerprint> copy =
        content.ok() ? Fingerprint::OfEnds(**content) : content.status();
    if (!copy.ok() || copy->length >= track.progress.read.length) continue;
    const std::string opening = OpeningOf(**content).value_or("");
    const bool begins_alike =
        copy->length < Fingerprint::kWindow
            ? opening.starts_with(track.opening) || track.opening.starts_with(opening)
            : copy->start_digest == track.progress.read.start_digest;
    if (!begins_alike) continue;
    track.unread_end = {.mid_line = track.ends_mid_record()};
    track.progress.open_ended = track.unread_end.mid_line;
    track.progress.read = *copy;
    track.opening = opening;
    track.zipped = (*content)->zipped();
    track.passed = true;
    track.ready = false;
    track.content.reset();
    Attach(track, *entry);
    return true;
  }
  return false;
}

}  // namespace forebay::files
