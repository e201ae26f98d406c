// The life of lanes: opening them, filling them, ending them and giving them to another source.
// Every call only stages its change. Thread-safe.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "relay/ledger/losses.h"

namespace forebay::relay {

struct NewLane {
  storage::Origin origin;
  storage::Sequence start = storage::kBeforeFirst;
  // As in Lane::Reading.
  std::uint64_t fingerprint = 0;
  std::optional<std::int64_t> start_at_ms;
};

// True if both read the same hub or queue. Azure's names ignore letter case.
bool SameScope(const storage::Origin& a, const storage::Origin& b);

class Lanes {
 public:
  Lanes(storage::Log& log, Losses& losses) : log_(log), losses_(losses) {}

  // The intake lanes that have read the latest generation of `origin`'s partition, oldest first.
  std::vector<storage::Lane> Current(const storage::Origin& origin) const;

  // Opens intake lanes. An earlier lane of the same partition and generation is retired.
  std::vector<storage::Lane> Open(const std::vector<NewLane>& lanes);
  // For a source whose events have no numbers of their own: its open lane, or else a new one.
  storage::Lane OpenOrContinue(const storage::Origin& origin);

  // `block` has just been received, and must begin where the lane's last one ended. `loss` names a
  // range in it that the source no longer had. `memos` go into the same commit. Aborted if the lane
  // has ended.
  Status Append(storage::LaneId id, storage::SealedBlock block, storage::Sync sync,
                const std::optional<storage::Skip>& loss,
                std::span<const storage::Mutation> memos = {});
  // Puts blocks that follow one another, and that were read from a log, into a lane of their own.
  void AppendCopy(const storage::Origin& origin, storage::Purpose purpose,
                  std::vector<storage::SealedBlock> blocks,
                  const std::optional<storage::Receipt>& receipt,
                  const storage::Lane::Replay& replay = {});

  // Ends a lane, whose backlog still drains, and opens `next` in its place. What no lane has read
  // up to `unread_through` is recorded as lost, and returned. If the source was re-created or
  // has lost its newest events, nobody knows where it had ended, so there is always a record.
  Result<std::optional<storage::Skip>> Supersede(storage::LaneId id, const NewLane& next,
                                                 storage::Sequence unread_through,
                                                 storage::SkipCause cause, std::int64_t now_us);
  // An operator's move of a partition to after `to.start`. The generation's created_at_ms is the
  // source's present one, or 0 if that is not known. Returns what the move passes unread.
  Result<std::vector<storage::Skip>> Reset(const NewLane& to, std::int64_t now_us);

  void SetLease(storage::LaneId id, std::int64_t epoch, bool handed_over);
  // The source now ends at `last`, so it may reuse the later numbers of this partition's lanes.
  void MarkRenumbered(const storage::Origin& origin, storage::Sequence last);
  void MarkReplicated(storage::LaneId id);
  // `accepted` says that a checkpoint store has taken the position.
  void MarkCheckpointed(storage::LaneId id, storage::Checkpointed position, bool accepted);

  // Ends the lanes of a source that has left the config, and that is not expected back.
  void Retire(const std::string& source);

  // Gives the lanes, dead letters and loss records of the source `from` to `to`, and returns how
  // many lanes that was. With `scope`, only those of that scope. With `keep_position`, `to` goes on
  // reading where `from` stopped; otherwise the lanes only drain.
  // The source's state goes with its last lane, as SourceState::Bequeath describes.
  Result<std::int64_t> Reassign(const std::string& from, const std::string& to,
                                const std::vector<std::string>& scope, bool keep_position);
  // Reassigns every source that is not among `configured` to the one of `hubs`, if any, that reads
  // the same hub and consumer group. Returns what it has done.
  std::vector<storage::Rename> AdoptRenamed(const std::vector<std::string>& configured,
                                            const std::vector<storage::Origin>& hubs);

 private:
  storage::Log& log_;
  Losses& losses_;
};

}  // namespace forebay::relay
