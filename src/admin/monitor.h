// Puts reports together from the log and from what the parts say, and remembers the last hour.
#pragma once

#include <deque>
#include <mutex>

#include "admin/report.h"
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
  // Waits for the disk.
  Report Look();

  // These never wait for it. The report is that of the last Step.
  Report Latest() const;
  std::vector<Moment> History() const;

 private:
  struct Totals {
    std::int64_t received = 0;
    std::int64_t delivered = 0;
    std::int64_t pending_bytes = 0;
  };
  struct Sample {
    Instant at;
    std::map<std::string, Totals> sources;
  };

  Report Compose(bool recount);
  Status AddBacklogs(Report& report);
  Status AddSkips(Report& report, bool recount);
  void ReportStranded(const Report& report);
  void AddHops(Report& report) const;
  void AddRates(SourceReport& source) const;
  void Remember(const Report& report);

  const relay::Context context_;
  const Setting setting_;
  const std::int64_t started_at_us_;

  std::mutex looking_;                                // guards the next seven
  std::map<storage::LaneId, std::int64_t> appended_;  // as last seen
  std::map<std::string, std::int64_t> received_;
  Report skips_;  // only the counts of dead letters and losses
  std::optional<std::uint64_t> skips_revision_;
  Instant recount_at_;
  std::set<std::string> stranded_;
  std::deque<Sample> samples_;

  mutable std::mutex mutex_;  // guards the rest
  Report latest_;
  std::deque<Moment> history_;
  Sample last_moment_;
};

}  // namespace forebay::admin
