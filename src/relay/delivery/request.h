// What delivery remembers of a batch that it has sent. It keeps no row: rows that must be sent
// again are read from the log again.
#pragma once

#include <cstdint>
#include <vector>

#include "relay/ledger/cursors.h"
#include "relay/space/space_manager.h"

namespace forebay::relay {

using storage::LaneId;
using storage::Sequence;

struct RowId {
  LaneId lane = 0;
  Sequence sequence = 0;
  auto operator<=>(const RowId&) const = default;
};

// With no rows there is nothing to send, and it may be settled as soon as all earlier requests are.
struct Request {
  std::vector<Passage> passages;  // one for each block that it takes events from
  std::vector<SpaceManager::Reservation> room_for_dead_letters;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  RowId last_row;
  bool out_of_turn = false;  // it has only `last_row`, sent ahead of its lane

  bool empty() const { return passages.empty() && rows == 0; }
};

struct Limits {
  std::int64_t rows = 0;
  std::int64_t bytes = 0;  // a batch's first row may exceed this
};

// Which lanes a stream delivers, and which of their cursors it moves.
struct Assignment {
  std::int64_t stream = 0;  // of the source's `streams`
  std::string consumer;
};

}  // namespace forebay::relay
