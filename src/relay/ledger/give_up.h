// Passing events that will never be sent from here, with a record of exactly which.
#pragma once

#include <string>
#include <vector>

#include "storage/log/log.h"

namespace forebay::relay {

// What the lane has up to `through` that is neither delivered nor on record already.
Result<std::vector<storage::Skip>> Undelivered(const storage::Log& log, const storage::Lane& lane,
                                               storage::Sequence through, const std::string& cause,
                                               std::int64_t now_us);

// Stages the loss of the lane's backlog up to `through`, and returns the records. `lane` must have
// the latest progress, which this moves; nothing else may be delivering from it.
Result<std::vector<storage::Skip>> GiveUp(storage::Log& log, storage::Lane& lane,
                                          storage::Sequence through, const std::string& cause,
                                          std::int64_t now_us);

}  // namespace forebay::relay
