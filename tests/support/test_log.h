// Short ways to open, fill and read a log.
#pragma once

#include "relay/space/core.h"
#include "tests/support/basics.h"

namespace forebay::testing {

// Each event is `event_bytes` of noise, which its sequence number seeds.
inline storage::SealedBlock BlockOf(storage::Sequence after, storage::Sequence last,
                                    std::size_t event_bytes = 8) {
  storage::BlockBuilder block(after);
  for (storage::Sequence s = after + 1; s <= last; ++s) block.Add(s, RandomBytes(event_bytes, s));
  return block.Seal(after);
}

// These three only stage their change.
inline storage::LaneId OpenLane(storage::Log& log, const storage::Origin& origin,
                                storage::Sequence start = storage::kBeforeFirst) {
  storage::LaneId id = 0;
  log.Stage([&](storage::Change& change) {
    id = change.OpenLane(origin, start, storage::Purpose::kIntake).id;
  });
  return id;
}
inline void Append(storage::Log& log, storage::LaneId lane, storage::SealedBlock block) {
  log.Stage([&](storage::Change& change) { change.Append(lane, std::move(block)); });
}
inline void Acknowledge(storage::Log& log, storage::LaneId lane, storage::Sequence through,
                        const std::string& consumer = "") {
  log.Stage([&](storage::Change& change) { change.MoveCursor(lane, {consumer, {through}}); });
}

inline Status LoadBlock(const storage::Log& log, const storage::Lane& lane, storage::Sequence after,
                        storage::Block& block) {
  ASSIGN_OR_RETURN(storage::IndexEntry entry, log.reader().Locate(lane, after));
  return log.reader().Load(lane, after, entry, block);
}

// It prints nothing.
inline Result<std::unique_ptr<relay::Core>> OpenCore(std::unique_ptr<storage::Engine> engine,
                                                     const Clock& clock,
                                                     relay::SpaceOptions space) {
  return relay::Core::Open(std::move(engine), clock,
                           {std::move(space), {.id_if_new = "id"}, [](auto... /*message*/) {}});
}

}  // namespace forebay::testing
