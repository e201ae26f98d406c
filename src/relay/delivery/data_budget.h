// Holds a target to its data_budget. What has been spent is kept in the log. Thread-safe.
#pragma once

#include <array>

#include "config/config.h"
#include "relay/context.h"
#include "storage/log/memos.h"

namespace forebay::relay {

constexpr std::int64_t kHeartbeatPriority = config::kUrgentPriority + 1;

class DataBudget {
 public:
  struct Balance {
    std::int64_t bytes = 0;  // 0 if there is no budget
    std::int64_t spent = 0;
    std::int64_t renews_at_us = 0;
  };

  DataBudget(const Context& context, const std::string& target);
  // Call it first.
  Status Load();
  void SetLimit(config::DataBudget limit);

  // Fails, and says until when, if the budget is spent, or if higher priorities need what is left
  // of it at their rate so far. Urgent rows may pass the budget by a tenth.
  Status Allows(std::int64_t priority);
  // The same for heartbeats, Lakebase and the catalog, which may pass it by a twentieth.
  Status AllowsUpkeep();
  // What rows of this priority may still take. Nothing if there is no budget.
  std::optional<std::int64_t> LeftFor(std::int64_t priority);
  // 0 if there is no budget.
  std::int64_t share_of_a_day();
  void Spend(std::int64_t priority, std::int64_t bytes);
  Balance balance();

 private:
  // A day or a month, and what was spent in it by each priority.
  struct Period {
    std::int64_t start_us = 0;
    std::array<std::int64_t, kHeartbeatPriority + 1> spent{};
  };
  // The names of the memos.
  enum Slot : std::uint8_t { kPresent, kLeft };

  void Remember(Slot slot, const Period& period) const;
  // Begins a new period if it is time. Returns the end of the present one.
  std::int64_t FollowClock() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::int64_t LimitFor(std::int64_t priority) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::int64_t SpentFrom(std::int64_t priority) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Context context_;
  const storage::Memos memos_;

  Mutex mutex_;  // taken before the log's lock
  config::DataBudget limit_ ABSL_GUARDED_BY(mutex_);
  Period present_ ABSL_GUARDED_BY(mutex_);
  // The one before. A clock that was wrong for a while comes back to it.
  Period left_ ABSL_GUARDED_BY(mutex_);
  std::optional<Instant> clock_behind_since_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
