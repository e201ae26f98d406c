#include "sources/mqtt/message_store.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::mqtt {
namespace {

// Past this, events are offered and so compressed.
constexpr std::size_t kMostUnofferedBytes = 2 << 20;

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

MessageStore::MessageStore(const relay::Port& port, relay::PullIntake& intake, Nodes::Options nodes,
                           EncodeMessage encode)
    : port_(port),
      intake_(intake),
      copies_(port.state(), port.clock()),
      nodes_(port.state(), port.clock(), std::move(nodes),
             [this, encode = std::move(encode)](const MqttMessage& message) {
               bytes_ += events_.emplace_back(encode(message)).size();
             }) {}

Status MessageStore::Load() {
  RETURN_IF_ERROR(copies_.Load());
  return nodes_.Load();
}

void MessageStore::Add(MqttMessage message, bool wanted) {
  if (message.too_large || bytes_ >= kMostUnofferedBytes) Flush();
  if (copies_.IsCopy(message) || !wanted || (message.retained && copies_.IsRetainedCopy(message)))
    return;
  if (message.too_large)
    return intake_.OfferLoss(storage::SkipCause::kTooLarge, "", copies_.TakeMemos());
  nodes_.OnMessage(std::move(message));
}

void MessageStore::Flush() {
  Nodes::News news = nodes_.TakeNews();
  if (!news.gaps.empty()) RecordLoss(DescribeGaps(news.gaps));
  std::ranges::move(copies_.TakeMemos(), std::back_inserter(news.memos));
  intake_.Offer(std::exchange(events_, {}), std::move(news.memos));
  bytes_ = 0;
  Report(news);
}

void MessageStore::RecordLoss(std::string reason, relay::StateChanges state) {
  intake_.OfferLoss(storage::SkipCause::kUnknownCount, std::move(reason), std::move(state));
}

void MessageStore::Report(const Nodes::News& news) {
  port_.Count(kUnresolvedAliases, news.unresolved_aliases);
  port_.Count(kUnknownSigns, news.unknown_signs);
  port_.Count(kSequenceGaps, std::ssize(news.gaps));
  if (news.out_of_room && !std::exchange(told_of_births_, true))
    port_.Warn("there are more Sparkplug births than it may remember, so some aliases get no name");
}

}  // namespace forebay::mqtt
