#include "relay/delivery/request.h"

namespace forebay::relay {

RowId RowList::Run::At(std::int64_t index) const {
  return within_event ? RowId{first.lane, first.sequence, first.record + index}
                      : RowId{first.lane, first.sequence + index, first.record};
}

void RowList::Add(RowId row) {
  if (!runs_.empty()) {
    Run& run = runs_.back();
    if (run.count == 1) run.within_event = row.sequence == run.first.sequence;
    if (run.At(run.count) == row) {
      ++run.count;
      return;
    }
  }
  runs_.push_back({row});
}

std::vector<RowId> RowList::First(std::int64_t count) const {
  std::vector<RowId> rows;
  for (const Run& run : runs_) {
    for (std::int64_t i = 0; i < run.count && std::ssize(rows) < count; ++i)
      rows.push_back(run.At(i));
  }
  return rows;
}

std::int64_t Request::events() const {
  std::int64_t count = 0;
  for (const Passage& passage : passages)
    count += passage.outcomes.delivered + passage.outcomes.filtered;
  return count;
}

}  // namespace forebay::relay
