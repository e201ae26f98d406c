// Which leases a relay keeps, takes and lets go. Every relay applies this rule to the same records,
// one at a time, so they reach an even split without talking to each other.
#pragma once

#include <map>
#include <set>

#include "relay/checkpoint_store.h"

namespace forebay::relay {

using Epochs = std::map<std::string, std::int64_t>;  // by partition

struct LeaseRequest {
  Member self;
  Duration lease{};
  std::vector<std::string> partitions;  // while it is empty, the relay takes no part
  Epochs inherited;                     // what this log held when the process began
  std::set<std::string> to_release;
  std::set<std::string> to_raise;  // it was evicted from these, though they were its own
  bool joining = false;
  bool leaving = false;
  // It cannot reach the hub. So it asks for no share, but keeps what it has...
  bool standing_aside = false;
  // ...until this is set too, and there is another relay that can.
  bool giving_up = false;
  bool may_take_released = false;
  bool may_take_expired = false;
};

struct LeaseDecision {
  LeaseChanges changes;
  Epochs held;  // once the changes are written
  std::int64_t share = 0;
  std::int64_t members = 0;
  Duration next_expiry = Duration::max();  // of another's lease
};

LeaseDecision DecideLeases(const LeaseRequest& request, const HubRecords& records);

}  // namespace forebay::relay
