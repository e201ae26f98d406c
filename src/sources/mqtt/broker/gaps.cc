#include "sources/mqtt/broker/gaps.h"

#include <sstream>

#include "base/text.h"

namespace forebay::mqtt::broker {
namespace {

constexpr Duration kBetweenRecords = 10s;
constexpr Duration kBetweenSavesOfDrops = 10s;
constexpr Duration kBetweenSavesOfPresence = 10min;
constexpr Duration kExpectQos0For = 7 * 24h;

}  // namespace

Gaps::Gaps(const relay::Port& port, relay::PullIntake& intake)
    : memos_(port.state().Open("gaps")), clock_(port.clock()), intake_(intake) {}

Status Gaps::Load() {
  if (loaded_) return Ok();
  std::vector<storage::Memo> left;
  RETURN_IF_ERROR(memos_.ForEach([&](storage::Memo memo) { left.push_back(std::move(memo)); }));
  loaded_ = true;
  for (const storage::Memo& memo : left) last_memo_ = std::max(last_memo_, memo.name);
  for (const storage::Memo& memo : left) {
    Gap gap{.memo = memo.name, .to_us = clock_.WallMicros()};
    int cause = 0;
    std::int64_t quiet_s = 0;
    std::istringstream(memo.value) >> cause >> gap.count >> gap.from_us >> quiet_s;
    Record(static_cast<Cause>(cause), gap, /*is_complete=*/false);
    if (static_cast<Cause>(cause) != Cause::kAway) continue;
    OnQos0();
    last_qos_0_at_ -= 1s * quiet_s;
  }
  return Ok();
}

Gaps::Gap& Gaps::Open(Cause cause) {
  const auto [entry, is_new] = open_.try_emplace(cause);
  if (is_new)
    entry->second = {.memo = ++last_memo_, .from_us = clock_.WallMicros(), .save_at = clock_.Now()};
  return entry->second;
}

void Gaps::OnQos0() {
  Open(Cause::kAway);
  last_qos_0_at_ = clock_.Now();
}

bool Gaps::OnDropped(Cause cause) {
  Gap& gap = Open(cause);
  ++gap.count;
  gap.to_us = clock_.WallMicros();
  return !std::exchange(dropping_, true);
}

storage::Mutation Gaps::Insure() {
  Save(Cause::kNoRoom, {.memo = ++last_memo_, .count = 1, .from_us = clock_.WallMicros()});
  return memos_.Delete(last_memo_);
}

void Gaps::SaveSoon() {
  for (auto& [cause, gap] : open_) gap.save_at = clock_.Now();
}

void Gaps::Step(bool has_room, std::int64_t synced_until_us) {
  const Instant now = clock_.Now();
  for (auto next = open_.begin(); next != open_.end();) {
    auto& [cause, gap] = *next;
    const bool is_presence = cause == Cause::kAway;
    if (is_presence && now > last_qos_0_at_ + kExpectQos0For) {
      intake_.StoreState({memos_.Delete(gap.memo)}, storage::Sync::kNo);
    } else if (!is_presence && has_room && now >= may_record_at_) {
      may_record_at_ = now + kBetweenRecords;
      Record(cause, gap, /*is_complete=*/true);
    } else {
      if (now >= gap.save_at) {
        if (is_presence) gap.from_us = synced_until_us;
        gap.save_at = now + (is_presence ? kBetweenSavesOfPresence : kBetweenSavesOfDrops);
        Save(cause, gap);
      }
      ++next;
      continue;
    }
    next = open_.erase(next);
  }
}

void Gaps::Save(Cause cause, const Gap& gap) {
  const std::int64_t quiet_s = cause == Cause::kAway ? (clock_.Now() - last_qos_0_at_) / 1s : 0;
  intake_.StoreState({memos_.Put({gap.memo, fmt::format("{} {} {} {}", static_cast<int>(cause),
                                                        gap.count, gap.from_us, quiet_s)})},
                     storage::Sync::kYes);
}

void Gaps::Record(Cause cause, const Gap& gap, bool is_complete) {
  const std::string span =
      fmt::format("between {} and {}", FormatMicros(gap.from_us), FormatMicros(gap.to_us));
  const std::string messages = (is_complete ? "" : "at least ") + Counted(gap.count, "message");
  std::string reason = fmt::format(
      "devices publish at QoS 0, and the relay was away for some of the time {}, so an "
      "unknown number of their messages may be missing",
      span);
  if (cause == Cause::kNoRoom)
    reason = fmt::format(
        "the log took nothing, so the broker dropped {} {}: those at QoS 0, and those "
        "of clients that left with no session to resume",
        messages, span);
  if (cause == Cause::kTooLarge)
    reason = fmt::format("the broker dropped {} at QoS 0 {}, for being too large", messages, span);
  if (cause == Cause::kUnread)
    reason = fmt::format(
        "{} ended {} while the log took nothing, so an unknown number of messages that "
        "the broker had yet to read may be missing",
        Counted(gap.count, "connection"), span);
  intake_.OfferLoss(storage::SkipCause::kUnknownCount, std::move(reason),
                    {memos_.Delete(gap.memo)});
}

}  // namespace forebay::mqtt::broker
