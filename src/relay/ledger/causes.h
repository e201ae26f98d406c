// Turns the cause of a skip into words, for people and for Lakebase. No code decides by the words.
#pragma once

#include <string>

#include "base/health.h"
#include "storage/log/skips.h"

namespace forebay::relay {

// For a loss of unknown size, the text always has the words "an unknown number".
std::string DescribeCause(const storage::Skip& skip);

// True if the events have a copy in an export, and so do not count as lost.
bool IsCarriedAway(storage::SkipCause cause);

// Prepares a skip that was read from the log: a version 1 sentence becomes a typed cause, and the
// source gets the name that it has now.
void Normalise(const std::vector<storage::Rename>& renames, storage::Skip& skip);

void ReportLoss(Health& health, const storage::Skip& loss);

}  // namespace forebay::relay
