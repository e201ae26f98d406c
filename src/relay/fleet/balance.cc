#include "relay/fleet/balance.h"

#include <algorithm>

namespace forebay::relay {
namespace {

// Where the partitions do not divide evenly, those who hold most keep one more: the fewest move.
std::int64_t ShareOf(const std::string& self, const std::map<std::string, std::int64_t>& holdings,
                     std::int64_t partitions) {
  const std::int64_t mine = holdings.at(self);
  const std::int64_t ahead = std::ranges::count_if(holdings, [&](const auto& other) {
    return other.second > mine || (other.second == mine && other.first < self);
  });
  return partitions / std::ssize(holdings) + (ahead < partitions % std::ssize(holdings) ? 1 : 0);
}

}  // namespace

Balance Decide(const Standing& standing, const HubRecords& records) {
  Balance balance;
  if (standing.partitions.empty()) return balance;
  const std::string& self = standing.self.relay;
  std::map<std::string, std::int64_t> holdings = {{self, 0}};
  for (const Member& member : records.members) {
    // It is this relay's last run, or else a clone of its disk, which will put itself back.
    const bool gone = member.relay == self
                          ? standing.leaving
                          : standing.joining && member.store_id == standing.self.store_id;
    if (gone) balance.changes.departed.push_back(member.relay);
    if (!gone) holdings.emplace(member.relay, 0);
  }
  // Taken from the clock, an epoch still rises if the store is restored from an older copy.
  const auto claim = [&](const Lease& lease) {
    balance.held[lease.partition] = std::max(lease.epoch + 1, records.now_ms);
  };

  std::map<std::string, Lease> leases;
  for (const Lease& lease : records.leases) leases[lease.partition] = lease;
  std::vector<Lease> to_be_had;
  for (const std::string& partition : standing.partitions) {
    const Lease& lease = leases.try_emplace(partition, Lease{partition}).first->second;
    const auto heir = standing.inherited.find(partition);
    if (lease.owner == self && standing.to_release.contains(partition)) {
      balance.changes.leases.push_back({partition, "", lease.epoch});
    } else if (lease.owner == self && !standing.to_raise.contains(partition)) {
      balance.held[partition] = lease.epoch;
    } else if (lease.owner == self || (heir != standing.inherited.end() &&
                                       heir->second == lease.epoch && !standing.leaving)) {
      // Raising the epoch spends the inheritance, so a second clone of the disk cannot claim it.
      claim(lease);
    } else if (!lease.owner.empty() && lease.left > 0s) {
      if (holdings.contains(lease.owner)) ++holdings[lease.owner];
      balance.next_expiry = std::min(balance.next_expiry, lease.left);
    } else if (lease.epoch == 0 ||
               (lease.owner.empty() ? standing.may_take_released : standing.may_take_expired)) {
      to_be_had.push_back(lease);
    }
  }

  holdings[self] = std::ssize(balance.held);
  balance.members = std::ssize(holdings);
  if (!standing.leaving) {
    balance.share = ShareOf(self, holdings, std::ssize(standing.partitions));
    balance.changes.member = standing.self;
    balance.changes.member_for = standing.lease;
  }
  for (const Lease& lease : to_be_had) {
    if (std::ssize(balance.held) < balance.share) claim(lease);
  }
  for (const auto& [partition, epoch] : balance.held) {
    balance.changes.leases.push_back({partition, self, epoch, standing.lease});
  }
  return balance;
}

}  // namespace forebay::relay
