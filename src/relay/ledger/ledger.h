// The ledger accounts for every event: it records the life of lanes, acks, dead letters and losses.
// All of it is stored in the log, and each record is in the same commit as the change it explains.
#pragma once

#include <algorithm>

#include "relay/ledger/causes.h"
#include "relay/ledger/cursors.h"
#include "relay/ledger/lanes.h"
#include "relay/ledger/pauses.h"

namespace forebay::relay {

struct Ledger {
  // `max_size` is the log's cap. Load the journal, the losses and the pauses before anything else.
  Ledger(storage::Log& log, std::int64_t max_size)
      : journal(log, max_size / 64),
        losses(log, journal, std::min<std::int64_t>(max_size / 16, 2 << 20)),
        dead_letters(log, journal, losses),
        lanes(log, losses),
        cursors(log, losses, dead_letters),
        pauses(log) {}

  Journal journal;
  Losses losses;
  DeadLetters dead_letters;
  Lanes lanes;
  Cursors cursors;
  Pauses pauses;
};

}  // namespace forebay::relay
