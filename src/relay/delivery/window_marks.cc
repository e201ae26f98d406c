#include "relay/delivery/window_marks.h"

namespace forebay::relay {
namespace {

constexpr std::size_t kMarksInAMemo = 2048;

}  // namespace

Status WindowMarks::Load() {
  chunks_.clear();
  return memos_.Load([this](std::uint64_t number, ByteReader& value) {
    next_number_ = std::max(next_number_, number + 1);
    Chunk& chunk = chunks_[value.Number()].emplace_back(Chunk{number});
    for (storage::Sequence sequence = 0; !value.rest().empty();) {
      WindowMark mark{static_cast<WindowMark::Kind>(value.Number()), value.Number()};
      mark.last = {sequence += value.Signed(), value.Signed()};
      if (!value.ok()) break;
      chunk.marks.push_back(mark);
      chunk.last = std::max(chunk.last, sequence);
    }
  });
}

std::vector<WindowMark> WindowMarks::Of(storage::LaneId lane) const {
  std::vector<WindowMark> all;
  if (!chunks_.contains(lane)) return all;
  for (const Chunk& chunk : chunks_.at(lane))
    all.insert(all.end(), chunk.marks.begin(), chunk.marks.end());
  return all;
}

std::vector<storage::LaneId> WindowMarks::lanes() const {
  std::vector<storage::LaneId> ids;
  ids.reserve(chunks_.size());
  for (const auto& [lane, chunks] : chunks_) ids.push_back(lane);
  return ids;
}

void WindowMarks::Add(storage::LaneId lane, std::span<const WindowMark> marks,
                      StateChanges& changes) {
  while (!marks.empty()) {
    const auto some = marks.first(std::min(marks.size(), kMarksInAMemo));
    marks = marks.subspan(some.size());
    Chunk& chunk = chunks_[lane].emplace_back(Chunk{next_number_++, {some.begin(), some.end()}});
    std::string value;
    PutNumber(lane, value);
    storage::Sequence before = 0;
    for (const WindowMark& mark : some) {
      PutNumber(static_cast<std::uint64_t>(mark.kind), value);
      PutNumber(mark.window, value);
      PutSigned(mark.last.sequence - std::exchange(before, mark.last.sequence), value);
      PutSigned(mark.last.record, value);
      chunk.last = std::max(chunk.last, mark.last.sequence);
    }
    changes.push_back(memos_.Put(chunk.number, value));
  }
}

void WindowMarks::DropThrough(storage::LaneId lane, storage::Sequence through,
                              StateChanges& changes) {
  const auto own = chunks_.find(lane);
  if (own == chunks_.end()) return;
  own->second.remove_if([&](const Chunk& chunk) {
    if (chunk.last <= through) changes.push_back(memos_.Delete(chunk.number));
    return chunk.last <= through;
  });
  if (own->second.empty()) chunks_.erase(own);
}

}  // namespace forebay::relay
