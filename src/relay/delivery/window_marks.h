// The marks of one reducer's windows, in memory and in the log. Each is kept until the cursor has
// passed it. For one thread.
#pragma once

#include <list>
#include <map>
#include <vector>

#include "relay/delivery/reducer_state.h"
#include "relay/reduce/window_plan.h"

namespace forebay::relay {

class WindowMarks {
 public:
  WindowMarks(const Context& context, const config::Source& to) : memos_(context, to) {}

  Status Load();
  std::vector<WindowMark> Of(storage::LaneId lane) const;
  std::vector<storage::LaneId> lanes() const;

  // These take effect in memory at once, and add to `changes` what the log must store.
  void Add(storage::LaneId lane, std::span<const WindowMark> marks, StateChanges& changes);
  void DropThrough(storage::LaneId lane, storage::Sequence through, StateChanges& changes);

 private:
  // What one memo holds.
  struct Chunk {
    std::uint64_t number = 0;
    std::vector<WindowMark> marks;
    storage::Sequence last = storage::kBeforeFirst;  // the furthest that any of them reaches
  };

  const ReducerMemos memos_;
  std::map<storage::LaneId, std::list<Chunk>> chunks_;
  std::uint64_t next_number_ = 0;
};

}  // namespace forebay::relay
