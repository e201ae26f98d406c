#include "relay/ledger/losses.h"

#include <algorithm>

#include "relay/ledger/causes.h"

namespace forebay::relay {
namespace {

using storage::kMetaSpace;
using storage::Skip;
using storage::SkipPage;
using storage::Tag;

// Both copies, with their keys and RocksDB's framing.
std::int64_t StoredBytes(std::size_t value_bytes) {
  return 2 * (static_cast<std::int64_t>(value_bytes) + 32);
}

std::int64_t StoredBytes(const std::vector<SkipPage>& pages) {
  std::int64_t bytes = 0;
  for (const SkipPage& page : pages) bytes += StoredBytes(storage::Encode(page).size());
  return bytes;
}

Result<std::int64_t> SizeOf(const storage::Entry& entry) { return StoredBytes(entry.value.size()); }

// Losses of unknown size get a summary of their own, so that they never pass for a count of events.
storage::SkipCause CauseOfSummary(const Skip& loss) {
  if (loss.size_unknown()) return storage::SkipCause::kUnknownCount;
  return IsCarriedAway(loss.cause) ? storage::SkipCause::kSummaryOfCarriedAway
                                   : storage::SkipCause::kSummaryOfLosses;
}

// Replaces the older half of `losses` by a summary for each partition. A re-created hub has other
// events under the same numbers, and so summaries of its own.
std::vector<Skip> SummariseOldest(const storage::Log& log, std::vector<Skip> losses) {
  // The end of a re-created hub stands for "any later ones" too, which a summary could not say. And
  // a queue, in order to keep their messages, has yet to see the newest losses and those that its
  // lane still reaches over.
  const std::int64_t newest_us = std::ranges::max(losses, {}, &Skip::at_us).at_us;
  const auto still_in_lane = [&](const Skip& loss) {
    const std::optional<storage::Lane> lane = log.Find(loss.lane);
    return lane && lane->truncated.sequence < loss.last && loss.last <= lane->durable.sequence;
  };
  const auto exempt = std::ranges::stable_partition(losses, [&](const Skip& s) {
                        return s.cause != storage::SkipCause::kSourceRecreated &&
                               (s.summary() || (s.at_us < newest_us && !still_in_lane(s)));
                      }).begin();
  std::ranges::stable_sort(losses.begin(), exempt, {},
                           [](const Skip& s) { return std::pair(!s.summary(), s.at_us); });
  const auto newer = std::min(exempt, losses.begin() + std::ssize(losses) / 2);
  std::map<std::tuple<std::string, std::string, std::int64_t, storage::SkipCause>, Skip> summaries;
  for (const Skip& loss : std::ranges::subrange(losses.begin(), newer)) {
    const storage::SkipCause cause = CauseOfSummary(loss);
    Skip& sum = summaries[{loss.origin.source, loss.origin.partition,
                           loss.origin.generation.created_at_ms, cause}];
    const Skip before = sum.summary() ? sum : Skip{.first = loss.first, .last = -1};
    // The summary takes the lane of its highest range, so that its key is no other record's.
    if (loss.last > before.last) sum = loss;
    sum.cause = cause;
    sum.reason.clear();
    sum.first = std::min(before.first, loss.first);
    sum.at_us = std::max(before.at_us, loss.at_us);
    sum.summarised_events = before.summarised_events + loss.events();
  }
  losses.erase(losses.begin(), newer);
  for (auto& [partition, sum] : summaries) losses.push_back(std::move(sum));
  return losses;
}

Status ForEachLoss(const storage::Log& log, const std::vector<storage::Rename>& renames,
                   const std::function<Status(const Skip&)>& visit) {
  return log.reader().ForEach(kMetaSpace, storage::AllKeys(Tag::kLoss), &storage::DecodeSkips,
                              [&](SkipPage page) {
                                for (Skip& loss : page) {
                                  Normalise(renames, loss);
                                  RETURN_IF_ERROR(visit(loss));
                                }
                                return Ok();
                              });
}

}  // namespace

// For a lane that has recorded nothing since the log was opened. If the page cannot be read, the
// next loss simply begins a new one.
SkipPage Losses::PageEndingAt(storage::LaneId lane, storage::Sequence last) const {
  const std::string key = storage::Key(Tag::kLoss, lane, last);
  const auto value = log_.reader().Get(kMetaSpace, key).value_or(std::nullopt);
  SkipPage page = storage::DecodeSkips({key, value.value_or("")}).value_or(SkipPage());
  for (Skip& loss : page) Normalise({}, loss);
  return page;
}

// An event can be lost twice over: by two routes, or as an event and as a dead letter. A page's key
// is its last number, so the second record could overwrite a whole page of others.
std::vector<Skip> Losses::NotYetRecorded(const std::vector<Skip>& losses) {
  std::vector<Skip> fresh;
  for (const Skip& loss : losses) {
    for (const storage::Range& range : index_.Unrecorded(loss.lane, {loss.first, loss.last})) {
      Skip& part = fresh.emplace_back(loss);
      part.first = range.first;
      part.last = range.last;
    }
  }
  return fresh;
}

void Losses::Record(storage::Change& change, const std::vector<Skip>& reported) {
  const MutexLock lock(mutex_);
  const std::vector<Skip> losses = NotYetRecorded(reported);
  if (losses.empty()) return;
  journal_.Add(change, losses);
  const storage::LaneId lane = losses.front().lane;
  const auto [known, first_time] = last_pages_.try_emplace(lane);
  SkipPage& page = known->second;
  if (first_time) page = PageEndingAt(lane, losses.front().first - 1);
  const auto continues_page = [&](const Skip& loss) {
    if (page.empty() || page.back().origin != loss.origin) return false;
    Skip merged = page.back();
    return std::ranges::max_element(page, {}, &Skip::last)->last < loss.first &&
           (page.size() < storage::kLossesInAPage || storage::Merge(merged, loss));
  };
  const auto write = [&](std::vector<storage::Mutation> mutations) {
    for (storage::Mutation& mutation : mutations) {
      mutex_.AssumeHeld();
      unchecked_bytes_ += std::ssize(mutation.value);
      change.Write(std::move(mutation));
    }
  };

  if (continues_page(losses.front())) {
    write(storage::DeleteLosses(page));
  } else {
    page.clear();
  }
  for (const Skip& loss : losses) {
    if (!page.empty() && !continues_page(loss)) write(storage::PutLosses(std::exchange(page, {})));
    const Skip before = page.empty() ? Skip() : page.back();
    if (!page.empty() && storage::Merge(page.back(), loss)) {
      index_.Extend(before, page.back());
    } else {
      index_.Add(page.emplace_back(loss));
    }
  }
  write(storage::PutLosses(page));
}

void Losses::RecordApart(storage::Change& change, Skip loss) {
  // As with an import, the numbers get a lane of their own.
  loss.purpose = storage::Purpose::kImport;
  loss.lane = change.EditStore().next_lane++;
  Record(change, {loss});
}

Status Losses::Load() {
  LossIndex index;
  RETURN_IF_ERROR(ForEachLoss(log_, {}, [&](const Skip& loss) { return index.Add(loss), Ok(); }));
  const MutexLock lock(mutex_);
  index_ = std::move(index);
  return Ok();
}

std::map<std::string, LossTotals> Losses::Totals() const {
  const std::vector<storage::Rename> renames = log_.store().renames;
  const MutexLock lock(mutex_);
  return index_.Totals(renames);
}

Result<std::vector<storage::Range>> Losses::Within(storage::LaneId lane,
                                                   storage::Range range) const {
  std::vector<storage::Range> found;
  RETURN_IF_ERROR(log_.reader().ForEach(
      kMetaSpace, storage::Keys(Tag::kLoss, lane, range.first - 1), &storage::DecodeSkips,
      [&](const SkipPage& page) {
        for (const Skip& loss : page) {
          if (!loss.summary() && loss.last >= range.first && loss.first <= range.last)
            found.push_back({loss.first, loss.last});
        }
        return Ok();
      }));
  return storage::Union(std::move(found));
}

Status Losses::ForEach(const std::function<Status(const Skip&)>& visit) const {
  return ForEachLoss(log_, log_.store().renames, visit);
}

Status Losses::Bound() {
  {
    const MutexLock lock(mutex_);
    if (unchecked_bytes_ < max_bytes_ / 4) return Ok();
  }
  const std::int64_t notices = journal_.notices_added();
  RETURN_IF_ERROR(log_.Commit());
  std::int64_t bytes = 0;
  RETURN_IF_ERROR(log_.reader().ForEach(kMetaSpace, storage::AllKeys(Tag::kLoss), &SizeOf,
                                        [&](std::int64_t more) { return bytes += more, Ok(); }));
  std::vector<SkipPage> pages;
  if (bytes > max_bytes_) {
    std::vector<Skip> losses;
    RETURN_IF_ERROR(ForEach([&](const Skip& loss) { return losses.push_back(loss), Ok(); }));
    pages = storage::PageLosses(losses);
    if (StoredBytes(pages) > max_bytes_ * 3 / 4)
      pages = storage::PageLosses(SummariseOldest(log_, std::move(losses)));
  }
  log_.Stage([&](storage::Change& change) {
    // A loss that was recorded meanwhile is not in `pages`. The next call tries again.
    const bool unchanged = journal_.notices_added() == notices;
    const MutexLock lock(mutex_);
    if (unchanged) last_pages_.clear();
    if (unchanged || pages.empty()) unchecked_bytes_ = 0;
    if (!unchanged || pages.empty()) return;
    for (const Tag tag : {Tag::kLoss, Tag::kLossCopy})
      change.Write(storage::Delete(kMetaSpace, storage::AllKeys(tag)), storage::Sync::kYes,
                   bytes / 2);
    index_ = {};
    for (const SkipPage& page : pages) {
      for (const Skip& loss : page) index_.Add(loss);
      for (storage::Mutation& put : storage::PutLosses(page)) change.Write(std::move(put));
      // An empty page keeps Record from extending one that is committed and about to be deleted.
      last_pages_[page.front().lane];
    }
  });
  if (pages.empty()) return Ok();
  Status committed = log_.Commit();
  journal_.RestartResending();
  return committed;
}

}  // namespace forebay::relay
