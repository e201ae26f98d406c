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
  std::int64_t record = 0;
  auto operator<=>(const RowId&) const = default;
};

// A point in a lane: after the event `through`, and so many records into the one after it.
struct Place {
  Sequence through = storage::kBeforeFirst;
  std::int64_t records = 0;
  auto operator<=>(const Place&) const = default;
};

inline Place EndOf(const Passage& passage) { return {passage.through, passage.records}; }

// The rows of a request, in order. Consecutive rows take no more memory than one.
class RowList {
 public:
  void Add(RowId row);
  std::vector<RowId> First(std::int64_t count) const;

 private:
  struct Run {
    RowId first;
    std::int64_t count = 1;
    bool within_event = false;  // otherwise each row is of the next event

    RowId At(std::int64_t index) const;
  };
  std::vector<Run> runs_;
};

// With no rows there is nothing to send, and it may be settled as soon as all earlier requests are.
struct Request {
  std::vector<Passage> passages;  // one for each block, or under a reducer for several
  std::vector<SpaceManager::Reservation> room_for_dead_letters;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  RowId last_row;
  RowList row_ids;
  std::int64_t wire_bytes = 0;  // after compression
  Instant sent_at;
  std::int64_t filtered = 0;  // records
  std::int64_t empty_events = 0;
  bool out_of_turn = false;        // it has only `last_row`, sent ahead of its lane
  bool only_row_of_event = false;  // of a request that is out of turn

  bool empty() const { return passages.empty() && rows == 0; }
  // How many events it finishes.
  std::int64_t events() const;
};

struct Limits {
  std::int64_t rows = 0;
  std::int64_t bytes = 0;  // a batch's first row may exceed this
};

// Which lanes a stream delivers, and which of their cursors it moves.
struct Assignment {
  std::string source;
  std::string consumer;  // the route; empty for the source's own table
  std::int64_t stream = 0;
  std::int64_t streams = 1;
  // Digests of the config keys that split and route its events.
  std::uint64_t splitting = 0;
  std::uint64_t routing = 0;
  // Under fresh_first, for how long an event counts as fresh after it is logged.
  std::optional<Duration> fresh_for;
  // If it is set, the stream has only the lanes that `wal replay --table` made for this table.
  std::string table_of_replays;
};

}  // namespace forebay::relay
