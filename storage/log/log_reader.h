// Reads what a Log has committed. Thread-safe; holds no state of its own.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "storage/log/block.h"
#include "storage/log/engine.h"
#include "storage/log/lane.h"

namespace forebay::storage {

class LogReader {
 public:
  explicit LogReader(Engine& engine) : engine_(engine) {}

  // Nothing if no lane has been opened yet.
  Result<std::optional<StoreRecord>> Store() const;
  Status ForEachLane(const std::function<Status(const Lane&)>& visit) const;

  // The extent of the block that follows `after`, which must be durable and not yet truncated.
  Result<Extent> Locate(const Lane& lane, Sequence after) const;
  // A located block as it is stored, unchecked; empty if it is missing.
  Result<std::string> Fetch(const Lane& lane, const Extent& extent) const;
  // Opens a located block. DataLoss means that this block, and no more, is damaged.
  Status Load(const Lane& lane, const Extent& extent, Block& block) const;

  // What `lane` holds past its acked position. Costs one seek, however large the backlog.
  Result<Backlog> Pending(const Lane& lane) const;

  // The first `limit` skips of a lane that end in (after, through], in order.
  Result<std::vector<Skip>> Skips(LaneId lane, Sequence after, Sequence through,
                                  std::size_t limit) const;

  // These visit in lane and sequence order, in bounded memory, until `visit` fails.
  Status ForEachLoss(const std::function<Status(const Skip&)>& visit) const;
  Status ForEachReceipt(const std::function<Status(const Receipt&)>& visit) const;
  // Far cheaper than reading the letters themselves.
  Status ForEachDeadLetterListing(const std::function<Status(const Skip&)>& visit) const;
  // An empty `source` means every source.
  Status ForEachDeadLetter(const std::string& source,
                           const std::function<Status(DeadLetter)>& visit) const;

  Result<std::vector<Sequence>> DeadLettersIn(const Lane& lane, const Extent& extent) const;
  Result<std::optional<DeadLetter>> FindDeadLetter(LaneId lane, Sequence sequence) const;

  // Checks the engine's own files. Slow.
  Status VerifyFiles() const { return engine_.Verify(); }

 private:
  Engine& engine_;
};

}  // namespace forebay::storage
