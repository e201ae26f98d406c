#include "sources/mqtt/messages/seq_order.h"

#include <algorithm>

namespace forebay::mqtt {
namespace {

// No broker reorders messages by more than this. It is well under 256, so a node that goes on
// sending cannot come round to the missing number, and seem to fill the gap.
constexpr int kFarthestReordering = 64;
// More than this means that the node's clock has gone back.
constexpr int kMostLateInARow = 8;
constexpr int kSameAsLast = 255;

std::size_t HashOf(const SeqOrder::Item& item) {
  return std::hash<std::string>()(item.message.body);
}

}  // namespace

std::vector<SeqOrder::Turn> SeqOrder::Add(Item item) {
  std::vector<Turn> turns;
  if (item.is_node_birth) {
    AddNodeBirth(std::move(item), turns);
    return turns;
  }
  if (!waiting_.empty() &&
      (std::ssize(waiting_) >= kFarthestReordering || (Ahead(item) == 0 && IsOfALaterRound(item))))
    PassWaiting(kNever, turns);
  const bool is_older = item.sent_at_ms != 0 && item.sent_at_ms < last_sent_at_ms_;
  if (!next_ || Ahead(item) == 0 || (IsRepeat(item) && !is_older)) {
    Pass(std::move(item), turns);
    PassWaiting(Instant::min(), turns);
  } else if (is_older && late_in_a_row_++ < kMostLateInARow) {
    turns.push_back({.item = std::move(item), .late = true});
  } else {
    waiting_.push_back(std::move(item));
  }
  return turns;
}

// The missing number also comes soon after a gap of nearly 256, or after a missed birth.
bool SeqOrder::IsOfALaterRound(const Item& item) const {
  const Item& first = waiting_.front();
  return Ahead(first) > kFarthestReordering ||
         (first.sent_at_ms != 0 && item.sent_at_ms > first.sent_at_ms);
}

// It is a second copy of the last message, or of a node that gives all of them the same number.
bool SeqOrder::IsRepeat(const Item& item) const {
  return Ahead(item) == kSameAsLast && (!has_counted_ || HashOf(item) == last_hash_);
}

// What was sent after the birth, and has overtaken it, goes on waiting. All else is from before.
void SeqOrder::AddNodeBirth(Item birth, std::vector<Turn>& turns) {
  const auto is_from_before = [&](const Item& item) {
    const auto ahead = static_cast<std::uint8_t>(item.seq - birth.seq);
    const bool is_later = item.sent_at_ms > birth.sent_at_ms ||
                          (item.is_device_birth && item.sent_at_ms == birth.sent_at_ms);
    return birth.sent_at_ms == 0 || !is_later || ahead == 0 || ahead > kFarthestReordering;
  };
  const auto later = std::ranges::stable_partition(waiting_, is_from_before);
  std::vector<Item> overtakers(std::make_move_iterator(later.begin()),
                               std::make_move_iterator(later.end()));
  waiting_.erase(later.begin(), later.end());
  PassWaiting(kNever, turns);
  next_.reset();
  Pass(std::move(birth), turns);
  waiting_ = std::move(overtakers);
  PassWaiting(Instant::min(), turns);
}

std::vector<SeqOrder::Turn> SeqOrder::GiveUp(Instant arrived_by) {
  std::vector<Turn> turns;
  PassWaiting(arrived_by, turns);
  return turns;
}

void SeqOrder::Pass(Item item, std::vector<Turn>& turns) {
  // The node may instead have been born again, with the seq 0.
  const bool repeats = next_ && IsRepeat(item);
  const int missed = !next_ || repeats ? 0 : std::min(Ahead(item), std::max<int>(item.seq, 1));
  if (!repeats) has_counted_ = next_.has_value();
  last_hash_ = HashOf(item);
  next_ = item.seq + 1;
  last_sent_at_ms_ = item.sent_at_ms;
  late_in_a_row_ = 0;
  turns.push_back({std::move(item), missed});
}

// Passes those whose turn has come, and crosses gaps for those that arrived by `arrived_by`.
void SeqOrder::PassWaiting(Instant arrived_by, std::vector<Turn>& turns) {
  while (!waiting_.empty()) {
    // Nothing has overtaken a message that is far ahead, so such messages go as they came.
    const auto first =
        Ahead(waiting_.front()) > kFarthestReordering
            ? waiting_.begin()
            : std::ranges::min_element(waiting_, {}, [&](const Item& item) { return Ahead(item); });
    const bool is_due = Ahead(*first) == 0 || IsRepeat(*first);
    if (!is_due && waiting_.front().arrived_at > arrived_by) return;
    Item item = std::move(*first);
    waiting_.erase(first);
    Pass(std::move(item), turns);
  }
}

}  // namespace forebay::mqtt
