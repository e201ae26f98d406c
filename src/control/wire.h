// Between the log's types and the control service's.
#pragma once

#include "proto/control.pb.h"
#include "storage/log/block.h"
#include "storage/log/inspect.h"
#include "storage/log/skips.h"

namespace forebay::control {

wire::Origin ToWire(const storage::Origin& origin);
wire::Block ToWire(storage::SealedBlock block);
wire::Receipt ToWire(const storage::Receipt& receipt);
wire::Loss ToWire(const storage::Skip& range);
wire::Lane ToWire(const storage::LaneBacklog& state);

storage::Origin FromWire(const wire::Origin& origin);
// Only its origin, purpose, state, epoch and positions.
storage::Lane FromWire(const wire::Lane& lane);
storage::SealedBlock FromWire(const wire::Block& block);
storage::Receipt FromWire(const wire::Receipt& receipt);

}  // namespace forebay::control
