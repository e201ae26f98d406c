// The consumers of a source each have a cursor in each of its lanes. The one with no name takes
// the records that no other takes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "storage/log/lane.h"

namespace forebay::storage {

struct Consumer {
  std::string name;
  std::uint64_t rules = 0;  // a digest of what decides which records it takes
};

// By source, those that have a name. A source that is not listed keeps the cursors that it has.
using Consumers = std::map<std::string, std::vector<Consumer>>;

// Gives the lane a cursor for each of its consumers and for no other, so that no record is skipped
// by all of them:
// - A new consumer starts at the lowest cursor.
// - If one has gone or its rules have changed, records that it had not reached may now be
// another's.
//   So the consumer with no name, and each that has changed, go back to the lowest of these.
void FitCursors(const Consumers& consumers, Lane& lane);

}  // namespace forebay::storage
