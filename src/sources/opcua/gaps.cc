#include "sources/opcua/gaps.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::opcua {
namespace {

constexpr Duration kBetweenRecords = 1min;
constexpr std::size_t kMostGapsOfATag = 16;

// It is stored with every value, so it has only 48 bits. That mistakes one value for the one before
// it about once in 900 years, at 10,000 a second.
std::uint64_t DigestOf(const Sample& sample, std::int64_t time_us) {
  const std::array<std::uint64_t, 3> parts = {std::hash<std::string>()(sample.variant),
                                              sample.status & ~kOverflowFlags,
                                              static_cast<std::uint64_t>(time_us)};
  return std::hash<std::string_view>()(
             {reinterpret_cast<const char*>(parts.data()), sizeof(parts)}) >>
         16;
}

std::string DescribeCauses(std::uint64_t causes) {
  constexpr auto kWordings = std::to_array<std::pair<Unrecorded::Cause, const char*>>({
      {Unrecorded::kOverflow, "the server's queue overflowed"},
      {Unrecorded::kFullQueue, "the server's queue was full, and may have overflowed"},
      {Unrecorded::kMessagesGone, "the server could not send some notifications again"},
      {Unrecorded::kServerRestarted, "the server restarted"},
      {Unrecorded::kSubscriptionGone, "the subscription had expired, or could not be taken back"},
      {Unrecorded::kSubscriptionDead, "the subscription had stopped working"},
  });
  std::vector<std::string> texts;
  for (const auto& [cause, text] : kWordings) {
    if ((causes & cause) != 0) texts.emplace_back(text);
  }
  return Join(texts, ", and ");
}

}  // namespace

void Gaps::EndMessage(const Notification& message, bool republished) {
  if (message.more) return;
  ++run_;
  if (!republished && runs_while_away_ > 0) --runs_while_away_;
}

// Some servers never flag an overflow, and none does for a queue of one. Their only sign of it is
// a queue that arrives full when it need not.
bool Gaps::MayHaveOverflowedSilently(const Item& item) const {
  const Duration publishing = memory_.subscription().terms.publishing_interval;
  const Duration covered = item.sampling * item.queue;
  const bool long_away =
      runs_while_away_ > 0 && published_us_ - memory_.position().drained_us > Micros(covered);
  return long_away || covered < publishing || covered > publishing + 2 * item.sampling;
}

bool Gaps::Admit(std::size_t slot, const Sample& sample) {
  const Item& item = memory_.items()[slot];
  Track& track = tracks_.at(slot);
  const Span since_last = {item.last_us, sample.time_us().value_or(0)};
  // The first value of a new item comes alone, and fills a queue of one.
  const bool is_first = item.interrupted;
  if (std::exchange(track.run, run_) != run_) {
    track.values_in_run = 0;
    track.overflowed = is_first && item.queue == 1;
    track.before_run = is_first ? Span() : since_last;
  }

  if ((sample.status & kOverflowFlags) == kOverflowFlags) {
    track.overflowed = true;
    memory_.ChangeMarks(slot).interrupted = true;
    // The flag is on the oldest value that is left. Its time may be by another clock.
    const std::int64_t kept_from_us = sample.server_us.value_or(published_us_);
    const bool is_plausible =
        kept_from_us > memory_.position().drained_us && kept_from_us < published_us_;
    Note(Unrecorded::kOverflow, is_plausible ? kept_from_us : published_us_, item.tag);
  } else if (++track.values_in_run == item.queue && !track.overflowed &&
             MayHaveOverflowedSilently(item)) {
    track.run = 0;  // its next value begins another queue
    AddGap(slot, track.before_run);
    Note(Unrecorded::kFullQueue, published_us_, item.tag);
  }
  return AdmitReread(slot, sample);
}

bool Gaps::AdmitReread(std::size_t slot, const Sample& sample) {
  Item& item = memory_.ChangeMarks(slot);
  const std::int64_t time_us = sample.time_us().value_or(0);
  if (time_us == 0) {
    memory_.SetDigest(slot, 0);
    return true;
  }
  if (std::exchange(item.interrupted, false)) AddGap(slot, {item.last_us, time_us});
  item.last_us = time_us;
  return memory_.SetDigest(slot, DigestOf(sample, time_us));
}

void Gaps::AddGap(std::size_t slot, Span gap) {
  Item& item = memory_.ChangeMarks(slot);
  if (item.has_history && gap.from_us != 0 && gap.from_us < gap.to_us &&
      item.gaps.size() < kMostGapsOfATag)
    item.gaps.push_back(gap);
}

void Gaps::Note(Unrecorded::Cause cause, std::int64_t to_us, const std::string& tag) {
  const std::int64_t from_us = memory_.position().drained_us;
  Unrecorded& loss = memory_.ChangePosition().unrecorded;
  if (loss.causes == 0) loss = {.span = {from_us, to_us}, .tag = tag};
  loss.causes |= cause;
  loss.span.to_us = std::max(loss.span.to_us, to_us);
  loss.more_tags |= tag != loss.tag;
  if (tag.empty()) loss.tag.clear();
}

void Gaps::OnMessagesGone(std::int64_t until_us) {
  Note(Unrecorded::kMessagesGone, until_us, "");
  ++lost_messages_;
  memory_.ChangePosition().must_reread = true;
  for (std::size_t slot = 0; slot < tracks_.size(); ++slot)
    memory_.ChangeMarks(slot).interrupted = true;
}

void Gaps::OnSubscriptionLost(Unrecorded::Cause cause) {
  Note(cause, 0, "");
  memory_.ChangePosition().unrecorded.open = true;
  ++run_;
}

void Gaps::OnMonitoredAgain(std::int64_t now_us) {
  Unrecorded& loss = memory_.ChangePosition().unrecorded;
  loss.open = false;
  loss.span.to_us = now_us;
  may_record_at_ = {};
}

Instant Gaps::due() const {
  const Unrecorded& loss = memory_.position().unrecorded;
  return loss.causes == 0 || loss.open ? kNever : may_record_at_;
}

void Gaps::Record() {
  const Unrecorded loss = std::exchange(memory_.ChangePosition().unrecorded, {});
  const auto with_history = std::ranges::count_if(memory_.items(), &Item::has_history);
  std::string whose = "any tag";
  if (!loss.tag.empty()) whose = "the tag " + loss.tag + (loss.more_tags ? " and others" : "");
  std::string reason = fmt::format(
      "{}, so an unknown number of values of {} may be missing from {} to {}, by the server's "
      "clock",
      DescribeCauses(loss.causes), whose, FormatMicros(loss.span.from_us),
      FormatMicros(loss.span.to_us));
  if (with_history > 0)
    reason += fmt::format("; what the server's history has of {} is sent with is_historical",
                          Counted(with_history, "tag"));
  intake_.OfferLoss(storage::SkipCause::kUnknownCount, std::move(reason), memory_.TakeChanges());
  may_record_at_ = clock_.Now() + kBetweenRecords;
}

}  // namespace forebay::opcua
