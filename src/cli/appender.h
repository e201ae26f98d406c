#pragma once

#include "cli/selection.h"

namespace forebay::cli {

// Gathers blocks that follow one another into commands, which put them into lanes that send them.
class Appender {
 public:
  // With no `replay`, the blocks are an import's.
  Appender(control::Session& session, const config::Wal& wal,
           std::optional<storage::Lane::Replay> replay = {})
      : session_(session),
        most_bytes_(std::min<std::int64_t>(wal.max_size / 64, 2 << 20)),
        replay_(std::move(replay)) {}

  // Takes what `block`, opened from `stored`, has in `range`.
  Status Add(const storage::Origin& origin, storage::SealedBlock stored,
             const storage::Block& block, storage::Range range);
  Status Flush();
  // Those that are durable.
  std::int64_t events() const { return events_; }

 private:
  control::Session& session_;
  const std::int64_t most_bytes_;
  const std::optional<storage::Lane::Replay> replay_;
  wire::Command command_;
  storage::Origin origin_;
  storage::Sequence last_ = storage::kBeforeFirst;
  std::int64_t bytes_ = 0;
  std::int64_t waiting_ = 0;
  std::int64_t events_ = 0;
};

}  // namespace forebay::cli
