#include "relay/fleet/balance.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// If the partitions do not divide evenly, the relays that hold most keep one extra, so that fewer
// move.
std::int64_t ShareOf(const std::string& self, const std::map<std::string, std::int64_t>& holdings,
                     std::int64_t partitions) {
  const std::int64_t mine = holdings.at(self);
  const std::int64_t ahead = std::ranges::count_if(holdings, [&](const auto& other) {
    return other.second > mine || (other.second == mine && other.first < self);
  });
  return partitions / std::ssize(holdings) + (ahead < partitions % std::ssize(holdings) ? 1 : 0);
}

}  // namespace

LeaseDecision DecideLeases(const LeaseRequest& request, const HubRecords& records) {
  LeaseDecision decision;
  if (request.partitions.empty()) return decision;
  const std::string& self = request.self.relay;
  std::map<std::string, std::int64_t> holdings = {{self, 0}};
  for (const Member& member : records.members) {
    // A member with this store's id is this relay's last run, or a clone that will add itself
    // again.
    const bool gone = member.relay == self
                          ? request.leaving || request.standing_aside
                          : request.joining && member.store_id == request.self.store_id;
    if (gone) decision.changes.departed.push_back(member.relay);
    if (!gone) holdings.emplace(member.relay, 0);
  }
  // Taken from the clock, an epoch still rises if the store is restored from an older copy.
  const auto claim = [&](const Lease& lease) {
    decision.held[lease.partition] = std::max(lease.epoch + 1, records.now_ms);
  };

  const bool release_all = request.giving_up && holdings.size() > 1;

  std::map<std::string, Lease> leases;
  for (const Lease& lease : records.leases) leases[lease.partition] = lease;
  std::vector<Lease> available;
  for (const std::string& partition : request.partitions) {
    const Lease& lease = leases.try_emplace(partition, Lease{partition}).first->second;
    const auto inherited = request.inherited.find(partition);
    if (lease.owner == self && (release_all || request.to_release.contains(partition))) {
      decision.changes.leases.push_back({partition, "", lease.epoch});
    } else if (lease.owner == self && !request.to_raise.contains(partition)) {
      decision.held[partition] = lease.epoch;
    } else if (lease.owner == self ||
               (inherited != request.inherited.end() && inherited->second == lease.epoch &&
                !request.leaving && !request.standing_aside)) {
      // A claim raises the epoch, so a second clone of the same disk no longer matches it.
      claim(lease);
    } else if (!lease.owner.empty() && lease.left > 0s) {
      if (holdings.contains(lease.owner)) ++holdings[lease.owner];
      decision.next_expiry = std::min(decision.next_expiry, lease.left);
    } else if (lease.epoch == 0 ||
               (lease.owner.empty() ? request.may_take_released : request.may_take_expired)) {
      available.push_back(lease);
    }
  }

  holdings[self] = std::ssize(decision.held);
  decision.members = std::ssize(holdings);
  if (request.standing_aside && !request.leaving) {
    decision.share = std::ssize(decision.held);
  } else if (!request.leaving) {
    decision.share = ShareOf(self, holdings, std::ssize(request.partitions));
    decision.changes.member = request.self;
    decision.changes.member_for = request.lease;
  }
  for (const Lease& lease : available) {
    if (std::ssize(decision.held) < decision.share) claim(lease);
  }
  for (const auto& [partition, epoch] : decision.held) {
    decision.changes.leases.push_back({partition, self, epoch, request.lease});
  }
  return decision;
}

}  // namespace forebay::relay
