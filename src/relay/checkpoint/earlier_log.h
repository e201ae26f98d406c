// When a log's folder is deleted, its backlog goes with it, and nothing on the box shows that. Only
// the checkpoint store knows that the gateway had another log before this one.
#pragma once

#include <vector>

#include "relay/checkpoint_store.h"
#include "relay/context.h"

namespace forebay::relay {

// Stages a loss record for what that log may still have held, unless there is one already. It is
// named after whichever of `sources` reads the same place. If none does, that log is taken to be
// another relay's on the same host, since a gateway's default name is its host's.
void RecordEarlierLog(const Context& context, const std::vector<storage::Origin>& sources,
                      const EarlierLog& earlier);

}  // namespace forebay::relay
