#pragma once

#include "base/clock.h"
#include "base/health.h"
#include "relay/parts.h"
#include "relay/shared_state.h"
#include "storage/log/log.h"

namespace forebay::relay {

struct Ledger;
class SpaceManager;
class Timekeeper;

// What every part of a relay shares. A Core owns all of it.
struct Context {
  storage::Log& log;
  Ledger& ledger;
  SpaceManager& space;
  const Clock& clock;  // the timekeeper's
  Timekeeper& timekeeper;
  Health& health;
  SharedState& shared;
  std::uint64_t seed;  // for jitter
};

}  // namespace forebay::relay
