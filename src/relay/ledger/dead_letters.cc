#include "relay/ledger/dead_letters.h"

#include <algorithm>

namespace forebay::relay {
namespace {

using storage::Sequence;
using storage::Skip;

constexpr std::int64_t kLettersReadForReasons = 10'000;
constexpr std::size_t kSmallGroupBytes = 2 << 10;
constexpr int kGroupsWorthRepacking = 64;
constexpr std::size_t kRepackedGroupBytes = 256 << 10;
constexpr std::size_t kRepackedGroupLetters = 1000;

// A group that is being taken apart.
struct Removal {
  StoredLetters group;
  std::vector<bool> chosen;
  std::optional<storage::DeadLetterGroup> rest;
  std::optional<storage::SealedBlock> to_retry;
  std::vector<Skip> losses;
};

// Visits the listing of each group, without decoding its letters.
Status ForEachListing(const storage::Log& log,
                      const std::function<void(const storage::Entry&, storage::SkipCount)>& visit) {
  using Listing = std::pair<storage::Entry, storage::SkipCount>;
  const auto count = +[](const storage::Entry& entry) -> Result<Listing> {
    ASSIGN_OR_RETURN(storage::SkipCount group, storage::CountSkips(entry));
    return Listing(entry, std::move(group));
  };
  for (const std::string& space : log.reader().Spaces()) {
    if (!storage::IsDeadLetterSpace(space)) continue;
    RETURN_IF_ERROR(log.reader().ForEach(space, storage::AllKeys(storage::Tag::kDeadLetterListing),
                                         count, [&](Listing listing) {
                                           visit(listing.first, std::move(listing.second));
                                           return Ok();
                                         }));
  }
  return Ok();
}

void VisitChosen(const StoredLetters& group, const std::vector<bool>& chosen,
                 const DeadLetters::Visit& visit) {
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) visit({group.listing[i], group.EventOf(group.listing[i])});
  }
}

// `retried_through` is where the retry lane for this group's lane ends so far, if it has begun.
void SplitGroup(Removal& removal, bool retry, std::optional<Sequence>& retried_through) {
  const storage::SkipPage& listing = removal.group.listing;
  storage::SkipPage rest;
  storage::BlockBuilder staying(listing.front().first - 1);
  std::optional<storage::BlockBuilder> leaving;
  for (std::size_t i = 0; i < listing.size(); ++i) {
    const storage::Event* event = removal.group.EventOf(listing[i]);
    if (!removal.chosen[i]) {
      rest.push_back(listing[i]);
      if (event != nullptr) staying.Add(*event);
    } else if (event == nullptr) {
      Skip& loss = removal.losses.emplace_back(listing[i]);
      loss.cause = storage::SkipCause::kDamagedDeadLetter;
      loss.reason.clear();
    } else if (retry) {
      if (!leaving) leaving.emplace(retried_through.value_or(event->sequence - 1));
      leaving->Add(*event);
    }
  }
  if (!rest.empty()) removal.rest = {rest, staying.empty() ? "" : staying.SealCopies().bytes};
  if (!leaving) return;
  retried_through = leaving->last();
  removal.to_retry = leaving->SealCopies();
}

}  // namespace

void DeadLetters::Add(storage::Change& change, storage::LaneId from,
                      storage::DeadLetterGroup group) {
  journal_.Add(change, group.listing);
  const Skip& first = group.listing.front();
  {
    const MutexLock lock(mutex_);

    if (group.block.size() < kSmallGroupBytes)
      ++loose_.try_emplace(first.lane, Loose{from, first.first - 1}).first->second.groups;
  }
  const std::string space = storage::DeadLetterSpace(first.origin.source);
  const Sequence key = group.listing.back().last;
  WriteGroup(change, space, key, std::move(group));
}

Result<DeadLetters::More> DeadLetters::ForEachGroup(const DeadLetterChoice& choice, Limits limits,
                                                    const OnGroup& visit) const {
  Limits used{0, 0, 0};
  DeadLetterId reached = choice.after;
  std::optional<LetterScan> scan;
  while (used.letters < limits.letters && used.stored_bytes < limits.stored_bytes &&
         used.event_bytes < limits.event_bytes) {
    if (!choice.ids.empty()) {
      const auto wanted = std::ranges::upper_bound(choice.ids, reached);
      if (wanted == choice.ids.end()) return std::nullopt;
      scan.emplace(log_, wanted->lane, wanted->sequence - 1);
    }
    if (!scan) scan.emplace(log_, reached.lane, reached.sequence);
    ASSIGN_OR_RETURN(std::optional<StoredLetters> group, scan->Next());
    if (!group || (choice.below_lane != 0 && group->lane() >= choice.below_lane))
      return std::nullopt;

    std::vector<bool> chosen;
    for (const Skip& letter : group->listing) {
      const DeadLetterId id{letter.lane, letter.first};
      chosen.push_back(id > reached && letter.at_us >= choice.since_us &&
                       (choice.source.empty() || letter.origin.source == choice.source) &&
                       (choice.ids.empty() || std::ranges::binary_search(choice.ids, id)));
    }
    const std::size_t count = std::ranges::count(chosen, true);
    if (count > 0) {
      ASSIGN_OR_RETURN(const bool current, LoadEvents(log_, *group));
      if (!current) {
        scan.reset();
        continue;
      }
    }
    reached = {group->lane(), group->key};
    used = {used.letters + count, used.stored_bytes + group->stored_bytes,
            used.event_bytes + group->block.bytes()};
    if (count > 0) visit(*std::move(group), std::move(chosen));
  }
  return reached;
}

Result<DeadLetters::More> DeadLetters::List(const DeadLetterChoice& choice, Limits limits,
                                            const Visit& visit) const {
  return ForEachGroup(choice, limits,
                      [&](const StoredLetters& group, const std::vector<bool>& chosen) {
                        VisitChosen(group, chosen, visit);
                      });
}

Result<DeadLetters::More> DeadLetters::Drop(const DeadLetterChoice& choice, Limits limits,
                                            const Visit& visit) {
  return Remove(choice, limits, /*retry=*/false, visit);
}

Result<DeadLetters::More> DeadLetters::Retry(const DeadLetterChoice& choice, Limits limits,
                                             const Visit& visit) {
  return Remove(choice, limits, /*retry=*/true, visit);
}

Result<DeadLetters::More> DeadLetters::Remove(const DeadLetterChoice& choice, Limits limits,
                                              bool retry, const Visit& visit) {
  const MutexLock rewriting(rewriting_);
  // An earlier removal that is still staged would otherwise be made a second time.
  RETURN_IF_ERROR(forebay::Within("nothing was changed", log_.Commit()));
  std::vector<Removal> removals;
  std::map<storage::LaneId, std::optional<Sequence>> retried_through;
  ASSIGN_OR_RETURN(const More more,
                   ForEachGroup(choice, limits, [&](StoredLetters group, std::vector<bool> chosen) {
                     Removal& removal =
                         removals.emplace_back(Removal{std::move(group), std::move(chosen)});
                     SplitGroup(removal, retry, retried_through[removal.group.lane()]);
                   }));

  log_.Stage([&](storage::Change& change) {
    std::map<storage::LaneId, storage::LaneId> retry_lanes;
    for (Removal& removal : removals) {
      const StoredLetters& group = removal.group;
      DeleteGroup(change, group);
      if (removal.rest) WriteGroup(change, group.space, group.key, *std::move(removal.rest));
      losses_.Record(change, removal.losses);
      if (!removal.to_retry) continue;
      storage::LaneId& lane = retry_lanes[group.lane()];
      if (lane == 0) {
        const Sequence start = removal.to_retry->extent.after;
        lane = change.OpenLane(group.listing.front().origin, start, storage::Purpose::kRetry).id;
      }
      change.Append(lane, *std::move(removal.to_retry));
    }
  });
  RETURN_IF_ERROR(forebay::Within(
      "not written yet; a running relay applies it once the log can be written", log_.Commit()));
  for (const Removal& removal : removals) VisitChosen(removal.group, removal.chosen, visit);
  return more;
}

Result<std::map<std::string, DeadLetterCount>> DeadLetters::CountBySource() const {
  const std::vector<storage::Rename> renames = log_.store().renames;
  std::map<std::string, DeadLetterCount> counts;
  std::map<std::string, std::map<std::string, std::int64_t>> reasons;  // by source
  RETURN_IF_ERROR(ForEachListing(log_, [&](const storage::Entry& entry, storage::SkipCount group) {
    storage::ApplyRenames(renames, group.lane, group.origin);
    std::int64_t& letters = counts[group.origin.source].letters;
    if (std::exchange(letters, letters + group.ranges) >= kLettersReadForReasons) return;
    for (const Skip& letter : storage::DecodeSkips(entry).value_or(storage::SkipPage()))
      ++reasons[group.origin.source][letter.reason];
  }));
  for (const auto& [source, times] : reasons) {
    counts[source].commonest_reason =
        std::ranges::max_element(times, {}, [](const auto& one) { return one.second; })->first;
  }
  return counts;
}

Result<std::map<storage::LaneId, Sequence>> DeadLetters::EndsOfLanes() const {
  std::map<storage::LaneId, Sequence> ends;
  RETURN_IF_ERROR(ForEachListing(log_, [&](const auto& entry, const storage::SkipCount& group) {
    Sequence& end = ends[group.lane];
    end = std::max(end, storage::SequenceOf(entry.key));
  }));
  return ends;
}

Result<std::vector<Sequence>> DeadLetters::Within(storage::LaneId lane,
                                                  storage::Range range) const {
  std::vector<Sequence> found;
  for (LetterScan scan(log_, lane, range.first - 1);;) {
    ASSIGN_OR_RETURN(const std::optional<StoredLetters> group, scan.Next());
    if (!group || group->lane() != lane) return found;
    for (const Skip& letter : group->listing) {
      if (letter.first >= range.first && letter.first <= range.last) found.push_back(letter.first);
    }
    if (group->key >= range.last) return found;
  }
}

Status DeadLetters::Repack() {
  std::map<storage::LaneId, Loose> loose;
  {
    const MutexLock lock(mutex_);
    loose = loose_;
  }
  for (const auto& [lane, since] : loose) {
    const bool worthwhile = since.groups >= kGroupsWorthRepacking;
    if (!worthwhile && log_.Find(since.from)) continue;
    {
      const MutexLock lock(mutex_);
      loose_.erase(lane);
    }
    const MutexLock rewriting(rewriting_);
    if (worthwhile) RETURN_IF_ERROR(RepackLane(lane, since.after));
  }
  return Ok();
}

Status DeadLetters::RepackLane(storage::LaneId lane, Sequence after) {
  RETURN_IF_ERROR(log_.Commit());
  std::vector<StoredLetters> run;
  storage::SkipPage listing;
  storage::BlockBuilder events(after);
  for (LetterScan scan(log_, lane, after);;) {
    ASSIGN_OR_RETURN(std::optional<StoredLetters> group, scan.Next());
    const bool at_end = !group || group->lane() != lane;
    if (!at_end) RETURN_IF_ERROR(LoadEvents(log_, *group).status());
    const bool joins = !at_end && group->block.bytes() < kRepackedGroupBytes / 4 &&
                       group->listing.front().first > events.last() &&
                       std::ranges::all_of(group->listing, [&](const Skip& letter) {
                         return group->EventOf(letter) != nullptr;
                       });
    if (joins) {
      for (const Skip& letter : group->listing) events.Add(*group->EventOf(letter));
      listing.insert(listing.end(), group->listing.begin(), group->listing.end());
      run.push_back(*std::move(group));
      if (events.bytes() < kRepackedGroupBytes && listing.size() < kRepackedGroupLetters) continue;
    }
    if (!run.empty()) {
      storage::DeadLetterGroup merged{std::exchange(listing, {}),
                                      events.SealCopies(storage::Effort::kThorough).bytes};
      log_.Stage([&](storage::Change& change) {
        for (const StoredLetters& old : run) DeleteGroup(change, old);
        WriteGroup(change, run.back().space, run.back().key, std::move(merged));
      });
      run.clear();
    }
    if (at_end) return log_.Commit();
  }
}

}  // namespace forebay::relay
