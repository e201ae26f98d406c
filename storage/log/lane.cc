#include "storage/log/lane.h"

#include <algorithm>
#include <array>

#include "base/status.h"

namespace forebay::storage {

bool SameNumbering(const Origin& a, const Origin& b) {
  return a.partition == b.partition && a.source == b.source && a.kind == b.kind &&
         a.scope == b.scope && a.generation.created_at_ms == b.generation.created_at_ms;
}

bool MayMove(LaneState from, LaneState to) {
  constexpr std::array<std::array<bool, 4>, 4> kAllowed = {{
      // to open, handed over, superseded, retired
      {true, true, true, true},      // from open
      {true, true, true, true},      // from handed over
      {false, false, false, false},  // from superseded
      {false, false, false, false},  // from retired
  }};
  return kAllowed.at(static_cast<std::size_t>(from)).at(static_cast<std::size_t>(to));
}

void Cursor::MoveTo(Sequence through) {
  std::erase_if(ahead, [through](const Range& range) { return range.last <= through; });
  if (!ahead.empty()) ahead.front().first = std::max(ahead.front().first, through + 1);
  acked = {through};
  label.clear();
  begun = {};
  bad_in_a_row = 0;
}

void Cursor::AddAhead(Range range) {
  range.first = std::max(range.first, acked.sequence + 1);
  if (range.first > range.last) return;
  ahead.push_back(range);
  ahead = Union(std::move(ahead));
}

const Cursor& Lane::lowest_cursor() const {
  return *std::ranges::min_element(cursors, {}, &Cursor::acked);
}

std::vector<Range> Lane::AckedByAll(Range range) const {
  std::vector<Range> lacked;
  for (const Cursor& each : cursors) {
    const Range pending{std::max(range.first, each.acked.sequence + 1), range.last};
    std::ranges::copy(Outside(each.ahead, pending), std::back_inserter(lacked));
  }
  return Outside(std::move(lacked), range);
}

const Cursor& Lane::cursor(const std::string& consumer) const {
  const auto found = std::ranges::find(cursors, consumer, &Cursor::consumer);
  FOREBAY_CHECK(found != cursors.end());
  return *found;
}

bool Lane::finished() const {
  if (truncated.sequence < durable.sequence) return false;
  return is_intake() ? ended() && checkpointed.sequence == durable.sequence : !wants_fetching();
}

std::int64_t Lane::delivered_bytes() const {
  if (contents.appended_events == 0) return 0;
  const std::int64_t events = std::min(acked() - truncated.sequence, contents.appended_events);
  return events * (stored_bytes() / contents.appended_events);
}

}  // namespace forebay::storage
