// Builds status reports from the log and from each part's health, and keeps the last hour's
// history.
#pragma once

#include <deque>

#include "admin/report.h"
#include "base/mutex.h"
#include "config/config.h"
#include "relay/context.h"

namespace forebay::admin {

// Thread-safe.
class Monitor {
 public:
  struct Setting {
    std::vector<config::Source> sources;
    bool has_lakebase = false;
    bool running = true;
    bool sources_known = true;  // otherwise no backlog counts as stranded
  };

  Monitor(const relay::Context& context, Setting setting);

  // Takes a sample. Call it again by the instant returned.
  Instant Step();
  // A fresh report. It waits for the disk.
  Report Current();

  // These never wait for the disk. The report is that of the last Step.
  Report Latest() const;
  std::vector<Moment> History() const;

 private:
  struct Totals {
    std::int64_t received = 0;
    std::int64_t delivered = 0;
    std::int64_t pending_bytes = 0;
    std::int64_t pending_events = 0;
  };
  struct Sample {
    Instant at;
    std::map<std::string, Totals> sources;
  };

  Report Compose(bool recount) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  Status AddBacklogs(Report& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  Status AddSkips(Report& report, bool recount) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  void ReportStranded(const Report& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  void AddHops(Report& report) const;
  void AddRates(SourceReport& source) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  void Remember(const Report& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);

  const relay::Context context_;
  const Setting setting_;
  const std::int64_t started_at_us_;

  Mutex composing_;
  std::map<storage::LaneId, std::int64_t> appended_ ABSL_GUARDED_BY(composing_);  // as last seen
  std::map<std::string, std::int64_t> received_ ABSL_GUARDED_BY(composing_);
  Report skips_ ABSL_GUARDED_BY(composing_);  // only the counts of dead letters and losses
  std::optional<std::uint64_t> skips_revision_ ABSL_GUARDED_BY(composing_);
  Instant recount_at_ ABSL_GUARDED_BY(composing_);
  std::set<std::string> stranded_ ABSL_GUARDED_BY(composing_);
  std::deque<Sample> samples_ ABSL_GUARDED_BY(composing_);

  mutable Mutex mutex_;
  Report latest_ ABSL_GUARDED_BY(mutex_);
  std::deque<Moment> history_ ABSL_GUARDED_BY(mutex_);
  Sample last_moment_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::admin
