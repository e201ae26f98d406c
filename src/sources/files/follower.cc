#include "sources/files/follower.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "sources/files/remover.h"
#include "sources/files/rotated_name.h"

namespace forebay::files {
namespace {

constexpr const char* kFilesJob = "files of ";
// NULs that are still there after so long are the file's own.
constexpr Duration kDoubtNulsFor = 3s;
// A dropped file that changes for longer is reported.
constexpr Duration kLongestDelivery = 10min;
// No writer takes this many writes, and Follower::kLinger, for one record.
constexpr int kMostWritesOfARecord = 3;

// Their positions must stay a small share of the log.
std::size_t MostFiles(std::int64_t log_size) {
  return std::clamp<std::int64_t>(log_size / (8 << 10), 2'000, kMostFiles);
}

// It keeps looking under a hundredth of a core.
Duration PauseAfter(const Listing& listing) {
  return 1ms * static_cast<std::int64_t>(listing.entries.size()) +
         100us * static_cast<std::int64_t>(listing.names - listing.entries.size()) +
         5ms *
             static_cast<std::int64_t>(listing.folders - std::min<std::size_t>(listing.folders, 2));
}

// Only a change of the file or of the config can mend it.
bool BlamesContent(const Status& fault) {
  return fault.code() == Code::kInvalidArgument || fault.code() == Code::kOutOfRange ||
         fault.code() == Code::kDataLoss;
}

// The higher, the more it needs a person.
int Severity(const Status& fault) {
  if (fault.ok()) return 0;
  return BlamesContent(fault) || fault.code() == Code::kPermissionDenied ? 2 : 1;
}

}  // namespace

Follower::Follower(const relay::Port& port, const config::Source& source, FileSystem& files,
                   Tracks tracks, std::string run_id)
    : port_(port),
      options_(source.as<Options>()),
      private_paths_(source.private_paths),
      files_(files),
      intake_(port.OpenPullIntake()),
      tracks_(std::move(tracks)),
      matcher_(files, options_, tracks_),
      reader_(source, std::move(run_id)),
      next_look_(port.clock().Now()) {
  std::vector<std::uint64_t> unwanted;
  for (const auto& [id, track] : tracks_.all()) {
    if (!options_.Wants(track.origin)) unwanted.push_back(id);
  }
  // If `paths` was mistyped, putting it right must not read every file again. The newest are kept.
  std::size_t left = unwanted.size();
  for (const std::uint64_t id : unwanted)
    left-- > MostFiles(port_.log_size()) ? tracks_.Erase(id) : tracks_.Shelve(id);
  // What the last run wrote may not have been synced yet.
  if (options_.after_read != AfterRead::kKeep) intake_.RequireSync();
}

Instant Follower::Step() {
  if (stopped_) return kNever;
  now_ = port_.clock().Now();
  intake_.Step();
  if (intake_.settled()) unsettled_offers_ = 0;
  if (intake_.settled() && std::exchange(has_files_to_remove_, false)) {
    RemoveFinishedFiles(files_, options_, tracks_, now_);
    has_news_ = true;
  }
  if (now_ >= next_look_) Look();
  if (MayOffer()) ReadAndOffer();
  const Instant for_intake = intake_.Step();
  if (stopped_) return kNever;
  if (intake_.settled()) unsettled_offers_ = 0;
  Report();
  const bool may_read = MayOffer() && !queue_.empty() && port_.vacancy() == relay::Vacancy::kSome;
  if (may_read || (intake_.settled() && has_files_to_remove_)) return now_;
  if (queue_.empty() && !has_waiting_files_ && intake_.settled() && losses_.empty())
    port_.ReportCaughtUp();
  return std::min(for_intake, next_look_);
}

void Follower::Look() {
  std::unordered_set<std::uint64_t> inodes;
  const auto is_followed = [&](std::uint64_t inode) {
    if (inodes.empty()) {
      for (const auto& [id, track] : tracks_.all()) inodes.insert(track.stamp.inode);
    }
    return inodes.contains(inode);
  };
  std::unordered_set<std::string_view> origins;
  const auto is_origin = [&](const std::string& path) {
    if (origins.empty()) {
      for (const auto& [id, track] : tracks_.all()) origins.insert(track.origin);
    }
    return origins.contains(path);
  };
  const Listing listing = Survey::Take(
      files_, options_, {private_paths_.get(), MostFiles(port_.log_size()), is_followed, is_origin},
      tracks_.folders().mounts);
  now_ = port_.clock().Now();
  const Status settled = SettleFilesSetAside(files_, options_, tracks_, listing);
  const Verdicts verdicts = matcher_.Match(listing, now_);
  NoteLosses(verdicts.losses);
  port_.Count(kRewrittenFiles, std::ssize(verdicts.rewritten));
  folder_trouble_ = listing.trouble;
  folder_trouble_.Update(verdicts.trouble);
  folder_trouble_.Update(settled);
  if (!listing.links.empty()) {
    const Status about_link =
        Fail(Code::kFailedPrecondition,
             "{} is a link, and links are not followed; put its target in `paths`",
             Printable(listing.links.front()));
    if (listing.entries.empty()) folder_trouble_.Update(about_link);
    if (!listing.entries.empty() && !std::exchange(has_named_links_, true))
      port_.Warn(Message(about_link));
  }
  has_waiting_files_ = !verdicts.undecided.empty() || !listing.unseen.empty() ||
                       listing.has_left_out_files || !listing.set_aside.empty();
  Queue(verdicts.undecided);
  has_news_ = true;
  next_look_ = port_.clock().Now() + std::max(options_.poll_interval, PauseAfter(listing));
}

void Follower::NoteLosses(const std::vector<std::string>& reasons) {
  constexpr std::size_t kMostNamed = 20;
  for (const std::string& reason : reasons) {
    if (losses_.size() < kMostNamed) {
      losses_.push_back(reason);
    } else {
      ++further_losses_;
    }
  }
}

bool Follower::HasEnded(const Track& track) const {
  if (!options_.tails()) return now_ >= track.quiet_since + options_.settle;
  return track.zipped || (track.rotated() && now_ >= track.quiet_since + kLinger);
}

bool Follower::IsDue(Track& track) {
  const bool is_orphan = track.place.path.empty();
  if (track.content && !is_orphan && !track.ready && now_ >= track.quiet_since + kLinger)
    track.content.reset();
  if (!track.in_sight || track.passed || BlamesContent(track.fault)) return false;
  if (track.finished) {
    has_files_to_remove_ |= options_.after_read != AfterRead::kKeep;
    return false;
  }
  if (!options_.tails()) {
    // An empty file may be a name that its writer has only reserved.
    if (track.stamp.size == 0) return false;
    if (HasEnded(track)) return true;
    has_waiting_files_ = true;
    if (!track.held_since) track.held_since = now_;
    if (now_ >= *track.held_since + options_.settle + kLongestDelivery) {
      track.fault =
          Fail(Code::kUnavailable, R"({} keeps changing; if it is a log, use mode = "tail")",
               Printable(track.origin));
    }
    return false;
  }
  if (track.lacks_line_break && track.fault.ok() && !track.ready && !track.rotated() &&
      now_ >= track.quiet_since + kLinger) {
    track.fault = Fail(
        Code::kUnavailable,
        "the last line of {} has no line break, and waits for one; if the file is complete, use "
        "mode = \"whole\"",
        Printable(track.origin));
  }
  if (track.nuls_seen && now_ >= track.nuls_seen->first + kDoubtNulsFor)
    track.nuls_real_before = std::exchange(track.nuls_seen, std::nullopt)->second;
  has_waiting_files_ |= track.nuls_seen.has_value();
  return track.ready || HasEnded(track) ||
         (track.held_since && now_ >= *track.held_since + kLinger);
}

void Follower::Queue(const std::set<std::string>& undecided) {
  std::unordered_map<std::string_view, std::size_t> places;
  // A look must not send those that were waiting for their turn to the back again.
  const std::uint64_t next_turn = queue_.empty() ? 0 : queue_.front().front();
  queue_.clear();
  open_files_ = 0;
  std::vector<Track*> due;
  for (auto& [id, track] : tracks_.all()) {
    if (IsDue(track) && !undecided.contains(track.origin)) due.push_back(&track);
    open_files_ += track.content ? 1 : 0;
  }
  FindPredecessors(due);
  // A rotation may get its track later than a file that is newer.
  const auto unrotated = std::ranges::stable_partition(due, &Track::rotated);
  std::ranges::sort(due.begin(), unrotated.begin(), {},
                    [](const Track* track) { return AgeOf(track->place.path, track->stamp); });
  for (const Track* track : due) {
    const auto [place, is_new] = places.try_emplace(track->origin, queue_.size());
    if (is_new) queue_.emplace_back();
    queue_[place->second].push_back(track->id);
  }
  std::ranges::rotate(queue_, std::ranges::find_if(queue_, [&](const auto& family) {
                        return family.front() == next_turn;
                      }));
}

void Follower::FindPredecessors(const std::vector<Track*>& due) {
  predecessors_.clear();
  std::unordered_multimap<std::string_view, const Track*> heirs;
  for (const Track* track : due) {
    if (options_.tails() && track->progress.read.length == 0 && !track->follows_lost_file)
      heirs.emplace(track->origin, track);
  }
  if (heirs.empty()) return;
  const auto age = [](const Track& track) { return AgeOf(track.place.path, track.stamp); };
  for (const auto& [id, track] : tracks_.all()) {
    if (!track.rotated() || track.is_copy || track.stamp.size == 0) continue;
    if (track.passed && IsRotationOf(track.place.path, track.origin, /*only_in_middle=*/true))
      continue;  // it may be a neighbour
    for (auto [at, end] = heirs.equal_range(track.origin); at != end; ++at) {
      const Track& heir = *at->second;
      if (heir.rotated() && age(heir) <= age(track)) continue;
      std::uint64_t& latest = predecessors_.try_emplace(heir.id, id).first->second;
      if (age(*tracks_.Find(latest)) < age(track)) latest = id;
    }
  }
}

// A file can be read again, so a few batches may be on their way at once.
bool Follower::MayOffer() const {
  constexpr int kMostUnsettledOffers = 4;
  return unsettled_offers_ < kMostUnsettledOffers && intake_.obstacle().ok();
}

void Follower::ReadAndOffer() {
  constexpr int kMostReads = 200;
  Batch batch;
  const bool has_room = port_.vacancy() == relay::Vacancy::kSome;
  // A loss goes into the log with the state that no longer has its track, and so before any event.
  for (int reads = 0; has_room && losses_.empty() && !queue_.empty() && reads < kMostReads &&
                      batch.bytes < Batch::kFullBytes / 2;
       ++reads) {
    std::deque<std::uint64_t> family = std::move(queue_.front());
    queue_.pop_front();
    Track* const track = tracks_.Find(family.front());
    const Turn turn = track == nullptr ? Turn::kDone : Read(*track, batch);
    if (turn == Turn::kDone) family.pop_front();
    if (turn == Turn::kMoved || family.empty()) continue;
    if (Track* heir = tracks_.Find(family.front()); track != nullptr && heir != nullptr &&
                                                    heir->progress.read.length == 0 &&
                                                    track->progress.lines > 0) {
      heir->progress.InheritHead(track->progress);
      tracks_.Touch(*heir);
    }
    // A zipped file cannot be taken up again in its middle, so it is read to its end.
    queue_.insert(turn == Turn::kHasMore && track->zipped ? queue_.begin() : queue_.end(),
                  std::move(family));
  }
  Offer(batch);
}

Follower::Turn Follower::Read(Track& track, Batch& batch) {
  const bool was_open = track.content != nullptr;
  const std::int64_t read_before = track.progress.read.length;
  const Result<Outcome> outcome = ReadOpened(track, batch);
  const bool moved_on = track.progress.read.length != read_before;
  if (moved_on) {
    tracks_.Touch(track);
    track.held_since.reset();
    track.growths_while_held = 0;
  }
  const Status fault_before = std::exchange(track.fault, Ok());
  const bool has_moved = outcome.ok() ? *outcome == Outcome::kOtherContent
                                      : outcome.status().code() == Code::kNotFound;
  has_waiting_files_ |= has_moved;
  if (outcome.ok()) {
    NoteOutcome(track, *outcome);
  } else if (!has_moved) {
    track.fault = Within("cannot read " + Printable(track.origin), outcome.status());
  }
  has_news_ |= track.fault != fault_before;

  const bool has_more =
      outcome.ok() && (*outcome == Outcome::kMore || *outcome == Outcome::kTooLong);
  // An open file can be read to its end even if it is deleted.
  const bool is_worth_keeping = options_.tails() && outcome.ok() && !track.finished &&
                                (was_open || (moved_on && open_files_ < kMostOpenFiles));
  if (!is_worth_keeping && !(has_more && track.zipped)) track.content.reset();
  open_files_ = open_files_ + (track.content ? 1 : 0) - (was_open ? 1 : 0);
  if (has_moved) return Turn::kMoved;
  return has_more ? Turn::kHasMore : Turn::kDone;
}

Result<Follower::Outcome> Follower::ReadOpened(Track& track, Batch& batch) {
  if (!track.content) {
    if (track.place.path.empty()) return Outcome::kOtherContent;
    ASSIGN_OR_RETURN(track.content, OpenContent(files_, track.place, track.stamp));
    track.zipped = track.content->zipped();
  }
  File& file = track.content->file();
  if (!options_.tails() && file.IsOpenForWriting())
    return Fail(Code::kUnavailable, "a program still has it open for writing");
  if (track.progress.read.length < std::ssize(track.opening)) {
    ASSIGN_OR_RETURN(const std::string opening, OpeningOf(*track.content));
    if (!opening.starts_with(track.opening)) return Outcome::kOtherContent;
  }
  if (options_.tails() && !track.zipped) {
    ASSIGN_OR_RETURN(const bool is_intact, track.FindsUnreadEndIn(*track.content));
    if (!is_intact) return Outcome::kOtherContent;
  }
  const bool ended = HasEnded(track);
  const bool is_overdue = track.held_since && now_ >= *track.held_since + kLinger &&
                          track.growths_while_held >= kMostWritesOfARecord;
  Progress progress = track.progress;
  if (const auto found = predecessors_.find(track.id);
      found != predecessors_.end() && progress.read.length == 0) {
    const Track* predecessor = tracks_.Find(found->second);
    progress.after_cut = predecessor != nullptr && predecessor->ends_mid_record();
  }
  const std::size_t events_before = batch.events.size();
  const std::size_t bytes_before = batch.bytes;
  ASSIGN_OR_RETURN(const Outcome outcome,
                   reader_.Read(*track.content,
                                {.path = track.origin,
                                 .ended = ended,
                                 .may_be_cut_short = options_.tails() && track.rotated(),
                                 .stop_waiting = is_overdue,
                                 .nuls_real_before = track.nuls_real_before},
                                progress, batch));
  // What was read as the end of the file is not, if its writer has come back meanwhile.
  if (const Result<Stamp> after = ended ? file.Stat() : track.stamp;
      !after.ok() || !after->SameSizeAndTime(track.stamp)) {
    batch.events.resize(events_before);
    batch.bytes = bytes_before;
    if (!after.ok()) return after.status();
    return Outcome::kOtherContent;
  }
  track.progress = std::move(progress);
  return outcome;
}

void Follower::NoteOutcome(Track& track, Outcome outcome) {
  track.lacks_line_break = outcome == Outcome::kLacksLineBreak;
  track.ready =
      outcome != Outcome::kAtEnd && outcome != Outcome::kHoldsLines && !track.lacks_line_break;
  has_waiting_files_ |= outcome == Outcome::kHoldsNuls;
  if (outcome == Outcome::kOtherContent) track.confirm_at = now_;
  if (outcome == Outcome::kHoldsNuls && !track.nuls_seen)
    track.nuls_seen = {now_, track.stamp.size};
  if (outcome == Outcome::kHoldsLines && !track.held_since) track.held_since = now_;
  if (outcome == Outcome::kHoldsLines && now_ >= *track.held_since + kLinger) {
    track.fault =
        Fail(Code::kUnavailable,
             "the lines of {} from {} on wait for a closing quote or bracket, or for a header",
             Printable(track.origin), track.progress.lines + 1);
  }
  if (outcome == Outcome::kTooLong) {
    NoteLosses({fmt::format("line {} of {} is over {}", track.progress.lines,
                            Printable(track.origin), FormatBytes(kMaxRecordBytes))});
  }
  if (outcome == Outcome::kAtEnd && HasEnded(track)) {
    track.finished = true;
    tracks_.Touch(track);
    needs_sync_ |= options_.after_read != AfterRead::kKeep;
  }
}

void Follower::Offer(const Batch& batch) {
  if (stopped_) return;
  if (batch.events.empty() && losses_.empty() && !tracks_.has_changes()) return;
  ++unsettled_offers_;
  if (further_losses_ > 0) {
    losses_.push_back(fmt::format("{} went before the relay had read to the end for certain",
                                  Counted(std::exchange(further_losses_, 0), "more file")));
  }
  // The state comes last: a kill in between may then repeat a loss record, but cannot leave it out.
  const std::vector<std::string> losses = std::exchange(losses_, {});
  for (const std::string& reason : losses) {
    const bool is_last = batch.events.empty() && &reason == &losses.back();
    intake_.OfferLoss(storage::SkipCause::kUnknownCount, reason,
                      is_last ? tracks_.TakeChanges() : relay::StateChanges());
  }
  intake_.Offer(batch.events, tracks_.TakeChanges());
  if (!std::exchange(needs_sync_, false)) return;
  intake_.RequireSync();
  has_files_to_remove_ = true;
}

void Follower::Report() {
  Status trouble = folder_trouble_;
  trouble.Update(intake_.obstacle());
  if (trouble.ok()) {
    port_.Fine(port_.is_fine() ? "watching " + Printable(options_.patterns.front().text()) : "");
  } else if (has_news_ || port_.is_fine()) {
    port_.Trouble(trouble);
  }
  if (!std::exchange(has_news_, false)) return;
  Status worst;
  std::int64_t others = -1;
  for (const auto& [id, track] : tracks_.all()) {
    if (Severity(track.fault) > Severity(worst)) worst = track.fault;
    others += track.fault.ok() ? 0 : 1;
  }
  if (worst.ok()) return port_.Recovered(kFilesJob);
  // DataLoss would say that events are gone, but the file stays.
  const Code code = worst.code() == Code::kDataLoss ? Code::kInvalidArgument : worst.code();
  port_.Trouble(Fail(code, "{}{}. The other files are read", Message(worst),
                     others > 0 ? ", and " + Counted(others, "more file") + " had a fault" : ""),
                kFilesJob);
}

}  // namespace forebay::files
