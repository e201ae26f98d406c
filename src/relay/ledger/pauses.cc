#include "relay/ledger/pauses.h"

#include "base/crypto.h"
#include "base/text.h"
#include "storage/log/memos.h"

namespace forebay::relay {
namespace {

storage::Memos MemosOf(Pauses::Stage stage) {
  return storage::Memos(Digest(stage == Pauses::kIntake ? "paused intake" : "paused delivery"));
}

}  // namespace

Status Pauses::Load() {
  All stored;
  for (const Stage stage : {kDelivery, kIntake}) {
    RETURN_IF_ERROR(MemosOf(stage).ForEach(log_.reader(), [&](const storage::Memo& memo) {
      const std::size_t space = memo.value.find(' ');
      stored[{memo.value.substr(space + 1), stage}] =
          ParseNumber(memo.value.substr(0, space)).value_or(0);
    }));
  }
  const MutexLock lock(mutex_);
  paused_ = std::move(stored);
  return Ok();
}

bool Pauses::Has(const std::string& source, Stage stage) const {
  const MutexLock lock(mutex_);
  return !paused_.empty() && paused_.contains({source, stage});
}

Pauses::All Pauses::all() const {
  const MutexLock lock(mutex_);
  return paused_;
}

void Pauses::Pause(const std::string& source, Stage stage, std::int64_t now_us) {
  const MutexLock lock(mutex_);
  if (!paused_.try_emplace({source, stage}, now_us).second) return;
  log_.Stage([&](storage::Change& change) {
    change.Write(
        MemosOf(stage).Put({storage::Memos::NameOf(source), fmt::format("{} {}", now_us, source)}));
  });
}

void Pauses::Resume(const std::string& source, Stage stage) {
  const MutexLock lock(mutex_);
  if (paused_.erase({source, stage}) == 0) return;
  log_.Stage([&](storage::Change& change) {
    change.Write(MemosOf(stage).Delete(storage::Memos::NameOf(source)));
  });
}

}  // namespace forebay::relay
