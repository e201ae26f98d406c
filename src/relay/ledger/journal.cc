#include "relay/ledger/journal.h"

#include <algorithm>

#include "relay/ledger/causes.h"

namespace forebay::relay {
namespace {

using storage::kMetaSpace;
using storage::Sync;
using storage::Tag;

// A batch ends with the record that takes it past this.
constexpr std::size_t kSkipsInABatch = 1000;

storage::KeyRange NoticeKeys(std::int64_t first, std::int64_t next) {
  return storage::Keys(Tag::kNotice, 0, first - 1, next - 1);
}

struct Notice {
  storage::SkipPage skips;
  std::int64_t number = 0;
  std::int64_t bytes = 0;
};

Result<Notice> DecodeNotice(const storage::Entry& entry) {
  ASSIGN_OR_RETURN(storage::SkipPage skips, storage::DecodeSkips(entry));
  return Notice{std::move(skips), storage::SequenceOf(entry.key), std::ssize(entry.value)};
}

}  // namespace

Status Journal::Load() {
  const storage::LogReader& reader = log_.reader();
  storage::KeyRange keys = storage::AllKeys(Tag::kJournal);
  ASSIGN_OR_RETURN(const auto records, reader.Scan(kMetaSpace, keys, 1, &storage::DecodeJournal));
  const MutexLock lock(mutex_);
  // A store without this record is new, salvaged or of version 1, and sends everything.
  if (!records.empty()) record_ = records.front();

  return Ok();
}

void Journal::Add(storage::Change& change, std::span<const storage::Skip> skips) {
  const MutexLock lock(mutex_);
  if (record_.bytes > max_bytes_) Restart(change, /*drop_notices=*/true);
  std::string value = storage::Encode(skips);
  record_.bytes += std::ssize(value);
  change.Write(
      storage::Put(kMetaSpace, storage::Key(Tag::kNotice, 0, record_.next++), std::move(value)));
  change.Write(storage::Put(record_));
}

void Journal::Restart(storage::Change& change, bool drop_notices) {
  if (drop_notices && record_.first < record_.next) {
    change.Write(storage::Delete(kMetaSpace, NoticeKeys(record_.first, record_.next)), Sync::kNo,
                 std::exchange(record_.bytes, 0));
    record_.first = record_.next;
  }
  record_.resend_all = true;
  ++round_;
  resume_at_.reset();
  record_.store_writes = 0;
  // If this were lost, the store's count could rise past the old one again and hide a restore.
  change.Write(storage::Put(record_), Sync::kYes);
}

void Journal::ResendAll() {
  log_.Stage([this](storage::Change& change) {
    const MutexLock lock(mutex_);
    Restart(change, /*drop_notices=*/false);
  });
}

void Journal::RestartResending() {
  const MutexLock lock(mutex_);
  ++round_;
  resume_at_.reset();
}

void Journal::Discard() {
  log_.Stage([this](storage::Change& change) {
    const MutexLock lock(mutex_);

    if (record_.first < record_.next) Restart(change, /*drop_notices=*/true);
  });
}

std::int64_t Journal::store_writes() const {
  const MutexLock lock(mutex_);
  return record_.store_writes;
}

std::int64_t Journal::notices_added() const {
  const MutexLock lock(mutex_);
  return record_.next;
}

// The lists are the losses, version 1's notices, and then each source's dead letters.
Status Journal::ReadEverything(Batch& batch) {
  if (!batch.resume_at) {
    // The notices that were dropped may be of records that are only staged.
    RETURN_IF_ERROR(log_.Commit());
    batch.resume_at = Batch::Place();
  }
  while (batch.resume_at && batch.skips.size() < kSkipsInABatch) {
    Batch::Place& place = *batch.resume_at;
    ASSIGN_OR_RETURN(const auto pages,
                     log_.reader().Scan(place.space, place.keys, 1, &storage::DecodeSkips));
    if (!pages.empty()) {
      batch.skips.insert(batch.skips.end(), pages.front().begin(), pages.front().end());
    } else if (storage::TagOf(place.keys.from) == Tag::kLoss) {
      place.keys = storage::AllKeys(Tag::kVersion1Notice);
    } else {
      std::vector<std::string> later = log_.reader().Spaces();
      std::erase_if(later, [&](const std::string& space) {
        return !storage::IsDeadLetterSpace(space) ||
               (place.space != kMetaSpace && space <= place.space);
      });
      batch.resume_at.reset();
      if (later.empty()) break;
      batch.resume_at = {std::ranges::min(later), storage::AllKeys(Tag::kDeadLetterListing)};
    }
  }
  return Ok();
}

Status Journal::ReadNotices(Batch& batch) {
  storage::KeyRange keys = NoticeKeys(batch.next_notice, storage::kLastPossible);
  while (batch.skips.size() < kSkipsInABatch) {
    ASSIGN_OR_RETURN(const auto notices, log_.reader().Scan(kMetaSpace, keys, 1, &DecodeNotice));
    if (notices.empty()) return Ok();
    const Notice& notice = notices.front();
    batch.skips.insert(batch.skips.end(), notice.skips.begin(), notice.skips.end());
    batch.next_notice = notice.number + 1;
    batch.bytes += notice.bytes;
  }
  batch.more = true;
  return Ok();
}

Result<Journal::Batch> Journal::Next() {
  Batch batch;
  bool has_notices = false;
  {
    const MutexLock lock(mutex_);
    batch.round = round_;
    batch.resending = record_.resend_all;
    batch.resume_at = resume_at_;
    batch.next_notice = record_.first;
    has_notices = record_.first < record_.next;
  }
  if (batch.resending) RETURN_IF_ERROR(ReadEverything(batch));
  batch.more = batch.resending && batch.resume_at;
  if (has_notices && !batch.more) RETURN_IF_ERROR(ReadNotices(batch));
  const std::vector<storage::Rename> renames = log_.store().renames;
  for (storage::Skip& skip : batch.skips) Normalise(renames, skip);
  const MutexLock lock(mutex_);
  batch.more |= batch.round != round_;
  return batch;
}

void Journal::Confirm(const Batch& batch, std::int64_t store_writes) {
  log_.Stage([&](storage::Change& change) {
    const MutexLock lock(mutex_);
    if (batch.round != round_ || (batch.skips.empty() && !batch.resending)) return;
    resume_at_ = batch.resume_at;
    if (batch.resending && !resume_at_) {
      record_.resend_all = false;
      change.Write(storage::Delete(kMetaSpace, storage::AllKeys(Tag::kVersion1Notice)), Sync::kNo);
    }
    if (batch.next_notice > record_.first) {
      change.Write(storage::Delete(kMetaSpace, NoticeKeys(record_.first, batch.next_notice)),
                   Sync::kYes, batch.bytes);
      record_.first = batch.next_notice;
      record_.bytes -= batch.bytes;
    }
    record_.store_writes = store_writes;
    change.Write(storage::Put(record_), Sync::kNo);
  });
}

}  // namespace forebay::relay
