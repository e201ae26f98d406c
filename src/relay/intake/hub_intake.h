// Reads a hub into the log: finds its partitions, decides where each starts, and runs a
// PartitionReader for each that is its to read. It outlives connections. A state machine for one
// thread.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "relay/checkpoint/checkpointer.h"
#include "relay/intake/describe_queue.h"
#include "relay/intake/partition_reader.h"

namespace forebay::relay {

class HubIntake {
 public:
  // `hub` has no partition. With an `ownership`, it reads only what that grants.
  HubIntake(const Context& context, storage::Origin hub, const HubOptions& options,
            Checkpointer& checkpointer, Ownership* ownership = nullptr);

  // `link` is used until OnDisconnected.
  void OnConnected(HubLink& link);
  // Also for an attempt to connect that failed. `cause` is Ok if the relay is stopping. Returns
  // when to try again.
  Instant OnDisconnected(const Status& cause);
  void OnDescribed(const HubFacts& facts);
  // What the Describe that is being made should search for, if anything.
  std::optional<TimeSearch> TimeToFind() const;
  // The reader that takes an attached partition's events and errors. Valid until it is detached.
  PartitionReader& reader(const std::string& partition);

  // Call it again by the instant returned, after any On... call, when the log commits, and when the
  // checkpointer has an answer. It must be called while disconnected too.
  Instant Step();
  // Stages every event taken in so far, and reads no more.
  void Close();

 private:
  storage::Origin OriginOf(const std::string& partition, storage::Generation generation) const;
  std::vector<storage::Lane> LanesOf(const std::string& partition) const;
  void TellReaders(const HubFacts& facts);
  void ReportAbsentPartitions(const HubFacts& facts);
  bool WasReadBefore(const HubFacts& facts) const;
  // False until every partition has been described, or has failed to be.
  bool ContinueFirstLook(const HubFacts& facts);
  void Propose(const HubFacts& facts, bool first_time);
  // The time that start_mode or start_time stands for; 0 for the earliest.
  std::int64_t StartTimeMs() const;
  void StartReader(const storage::Lane& lane);
  void ReportIfWorking(Instant now);
  void ReportIfCaughtUp();
  void Adopt(const std::vector<Checkpoint>& checkpoints);
  // Reads these partitions, each from its checkpoint if that is later than the log's position.
  void Begin(const std::vector<Checkpoint>& checkpoints);
  void ResumeFromLog();
  bool Assigned(const std::string& partition) const;
  void FollowGrants();
  // Stops reading a leased partition.
  void StopReading(const std::string& partition);
  // For a restart while the store is down.
  void RecordLeases(const std::set<std::string>& held);
  void Describe(Instant now);
  // Follows lanes that others have opened: by a reset, a new generation, or damage.
  void FollowLanes();
  // Visits the one reader of each partition that may use the link.
  void ForEachActive(const std::function<void(const std::string&, PartitionReader&)>& visit);

  HubState hub_;
  const storage::Origin origin_;
  const std::string source_;
  Checkpointer& checkpointer_;
  Ownership* const ownership_;

  std::map<std::string, std::unique_ptr<PartitionReader>> readers_;
  // A partition has one link, so its reader pauses while one of these fetches damaged events again.
  std::map<std::string, std::unique_ptr<PartitionReader>> refetchers_;
  storage::LaneId lanes_followed_ = 0;
  DescribeQueue to_describe_;
  // A hub that has never been read is described whole first, to choose where each partition starts.
  struct Look {
    std::optional<PartitionFacts> facts;
    int failures = 0;
  };
  std::map<std::string, Look> first_look_;
  std::optional<Instant> first_looked_at_;
  std::map<std::string, StartProposal> awaiting_start_;  // not yet agreed with the checkpoint store
  std::set<std::string> start_known_;
  Epochs evicted_;  // it attaches again only under a higher one
  std::int64_t created_at_ms_ = 0;
  std::optional<std::set<std::string>> partition_ids_;
  bool has_its_share_ = false;  // of the leases
  bool caught_up_ = false;
  Instant resume_from_log_at_ = kNever;
  bool describing_ = false;
  bool looking_for_partitions_ = false;
  Instant refresh_at_;

  Backoff backoff_;
  // Of this connection.
  std::optional<Instant> answered_at_;
  std::int64_t events_taken_before_ = 0;
  bool working_ = false;
};

}  // namespace forebay::relay
