#include "sources/mqtt/messages/message_store.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::mqtt {
namespace {

// Past this, events are offered and so compressed. One block takes as much, so the events of an
// offer and its state are stored together.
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

MessageStore::MessageStore(const relay::Port& port, relay::PullIntake& intake,
                           const Logging& logging, EncodeMessage encode, TakeState take_state)
    : port_(port),
      intake_(intake),
      take_state_(std::move(take_state)),
      nodes_(port.state(), port.clock(),
             {logging.topics,
              static_cast<std::size_t>(std::min<std::int64_t>(4 << 20, port.log_size() / 64)),
              logging.rebirth_interval},
             [this, encode = std::move(encode)](const MqttMessage& message) {
               bytes_ += events_.emplace_back(encode(message)).size();
             }) {}

void MessageStore::Add(MqttMessage message) {
  nodes_.OnMessage(std::move(message));
  if (bytes_ >= kMostUnofferedBytes) Flush();
}

void MessageStore::Flush() {
  Nodes::News news = nodes_.TakeNews();
  if (!news.gaps.empty()) RecordLoss(DescribeGaps(news.gaps));
  std::ranges::move(take_state_(), std::back_inserter(news.memos));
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
