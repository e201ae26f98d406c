#include "storage/log/consumers.h"

#include <algorithm>

namespace forebay::storage {
namespace {

// What it had passed ahead or begun may be records that it left to another consumer.
void TakeBack(Cursor& cursor, Acked to) {
  if (to < cursor.acked)
    cursor = {.consumer = cursor.consumer, .acked = to, .letter_lane = Cursor::kNeedsAnId};
  cursor.ahead.clear();
  cursor.begun = {};
  cursor.outcomes = {};
  cursor.counted_after = cursor.acked.sequence;
}

}  // namespace

void FitCursors(const Consumers& consumers, Lane& lane) {
  const auto listed = consumers.find(lane.origin.source);
  if (listed == consumers.end() || !lane.replay.table.empty()) return;
  std::vector<Cursor> cursors = {lane.cursor("")};
  std::optional<Acked> back_to;
  for (const Cursor& old : lane.cursors) {
    const bool stays = std::ranges::any_of(listed->second, [&](const Consumer& consumer) {
      return consumer.name == old.consumer && consumer.rules == old.rules;
    });
    if (!stays && !old.consumer.empty())
      back_to = std::min(old.acked, back_to.value_or(cursors[0].acked));
  }
  if (back_to) TakeBack(cursors[0], *back_to);

  bool added = false;
  for (const Consumer& consumer : listed->second) {
    const auto known = std::ranges::find(lane.cursors, consumer.name, &Cursor::consumer);
    if (known == lane.cursors.end()) {
      added = true;
      cursors.push_back({.consumer = consumer.name,
                         .acked = {lane.acked()},
                         .letter_lane = Cursor::kNeedsAnId,
                         .counted_after = lane.acked()});
    } else {
      cursors.push_back(*known);
      if (back_to && known->rules != consumer.rules) TakeBack(cursors.back(), *back_to);
    }
    cursors.back().rules = consumer.rules;
  }
  if (added || back_to) ++lane.cursors_revision;
  lane.cursors = std::move(cursors);
}

}  // namespace forebay::storage
