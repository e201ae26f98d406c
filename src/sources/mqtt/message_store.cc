#include "sources/mqtt/message_store.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "sources/mqtt/event.h"

namespace forebay::mqtt {
namespace {

constexpr Duration kLongestLastSync = 5s;
constexpr Duration kOfferAgainAfter = 250ms;
constexpr std::size_t kEnoughBlockBytes = 2 << 20;

// One record stands for all the gaps that were found together.
std::string DescribeGaps(const std::vector<Nodes::Gap>& gaps) {
  constexpr std::size_t kMostNamed = 3;
  constexpr std::size_t kLongestName = 100;
  std::int64_t at_least = 0;
  std::set<std::string> nodes;
  for (const Nodes::Gap& gap : gaps) {
    at_least += gap.at_least;
    nodes.insert(gap.node);
  }
  std::vector<std::string> names;
  for (const std::string& node : nodes) {
    if (names.size() < kMostNamed) names.push_back(Printable(node.substr(0, kLongestName)));
  }
  if (nodes.size() > kMostNamed)
    names.push_back(fmt::format("and {} more", nodes.size() - kMostNamed));
  return fmt::format(
      "a gap in Sparkplug's seq shows that at least {} of {} never came, between {} and {}",
      Counted(at_least, "message"), Join(names, ", "),
      FormatMicros(std::ranges::min(gaps, {}, &Nodes::Gap::from_us).from_us),
      FormatMicros(gaps.back().to_us));
}

}  // namespace

Status Paused(relay::Room room) {
  return Fail(Code::kResourceExhausted,
              "paused while the log {}; the broker keeps QoS 1 messages up to its queue limit",
              room == relay::Room::kPaused ? "takes nothing from this source" : "is full");
}

MessageStore::MessageStore(const relay::Context& context, const storage::Origin& origin,
                           Nodes::Options nodes, Wait wait)
    : context_(context),
      source_(origin.source),
      run_id_(RandomUuid()),
      wait_(std::move(wait)),
      intake_(context, origin),
      copies_(source_, context.clock),
      nodes_(source_, context.clock, std::move(nodes), [this](const MqttMessage& message) {
        bytes_ += events_.emplace_back(Encode(run_id_, message)).size();
      }) {}

Status MessageStore::Load() {
  RETURN_IF_ERROR(copies_.Load(context_.log.reader()));
  return nodes_.Load(context_.log.reader());
}

Status MessageStore::Add(MqttMessage message, bool wanted) {
  if (message.too_large || bytes_ >= kEnoughBlockBytes) RETURN_IF_ERROR(Sync());
  if (copies_.IsCopy(message) || !wanted || (message.retained && copies_.IsRetainedCopy(message)))
    return Ok();
  if (!message.too_large) {
    nodes_.OnMessage(std::move(message));
    return Ok();
  }
  const std::vector<storage::Mutation> memos = copies_.TakeMemos();
  return Store(
      [&](const auto& done) { intake_.OfferLoss(storage::SkipCause::kTooLarge, "", done, memos); });
}

Status MessageStore::Sync() {
  if (has_failed_) return Fail(Code::kAborted, "the relay is stopping");
  Nodes::News news = nodes_.TakeNews();
  if (!news.gaps.empty()) RETURN_IF_ERROR(RecordLoss(DescribeGaps(news.gaps)));
  std::ranges::move(copies_.TakeMemos(), std::back_inserter(news.memos));
  if (!events_.empty()) {
    RETURN_IF_ERROR(StoreEvents(news.memos));
  } else if (!news.memos.empty()) {
    // These concern only messages that are on disk already.
    context_.log.Stage([&](storage::Change& change) {
      for (storage::Mutation& memo : news.memos) change.Write(std::move(memo), storage::Sync::kNo);
    });
  }
  Report(news);
  return Ok();
}

// The memos go with the last block, so they never tell of a message that is not stored.
Status MessageStore::StoreEvents(const std::vector<storage::Mutation>& memos) {
  const std::vector<std::string> events = std::exchange(events_, {});
  bytes_ = 0;
  for (std::size_t first = 0, end = 0; first < events.size(); first = end) {
    for (std::size_t bytes = 0; end < events.size() && bytes < kEnoughBlockBytes; ++end)
      bytes += events[end].size();
    RETURN_IF_ERROR(Store([&](const auto& done) {
      intake_.Offer(
          end - first, [&](std::size_t index) { return events[first + index]; }, done,
          end == events.size() ? memos : std::vector<storage::Mutation>());
    }));
  }
  return Ok();
}

Status MessageStore::RecordLoss(const std::string& reason,
                                const std::vector<storage::Mutation>& memos) {
  return Store([&](const auto& done) {
    intake_.OfferLoss(storage::SkipCause::kUnknownCount, reason, done, memos);
  });
}

// Repeats the offer until it is synced.
Status MessageStore::Store(const Offer& offer) {
  for (Instant give_up_at = kNever, offer_at; !has_failed_ && Now() < give_up_at;) {
    if (Now() >= offer_at) {
      offer_at = kNever;
      outcome_.reset();
      offer([this](const Status& outcome) { outcome_ = outcome; });
    }
    intake_.Step();
    if (outcome_) {
      if (outcome_->ok()) return Ok();
      if (outcome_->code() == Code::kResourceExhausted && !std::exchange(paused_, true))
        context_.health.Trouble(relay::SourcePart(source_),
                                Paused(context_.space.RoomFor(source_)));
      if (give_up_at != kNever) break;
      // One that is staged needs only a commit, and offering it again would store it twice.
      const bool is_staged = outcome_->code() == Code::kDeadlineExceeded;
      if (is_staged && context_.log.Commit().ok()) return Ok();
      if (!is_staged) offer_at = std::min(offer_at, Now() + kOfferAgainAfter);
    }
    if (!wait_(std::min(Now() + 1s, offer_at)))
      give_up_at = std::min(give_up_at, Now() + kLongestLastSync);
  }
  has_failed_ = true;
  return Fail(Code::kAborted, "the relay is stopping");
}

void MessageStore::Report(const Nodes::News& news) {
  context_.shared.Count(source_, [&](relay::SourceCounters& counters) {
    counters.unresolved_aliases += news.unresolved_aliases;
    counters.unknown_signs += news.unknown_signs;
    counters.sequence_gaps += std::ssize(news.gaps);
  });
  if (news.out_of_room && !std::exchange(told_of_births_, true))
    context_.health.Note(
        Level::kWarning, relay::SourcePart(source_).name,
        "there are more Sparkplug births than it may remember, so some aliases get no name");
}

}  // namespace forebay::mqtt
