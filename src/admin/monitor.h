// Builds status reports from the log and from each part's health, and keeps the last hour's
// history.
#pragma once

#include <deque>
#include <future>

#include "admin/bad_share.h"
#include "admin/forecast.h"
#include "admin/report.h"
#include "base/mutex.h"
#include "config/config.h"
#include "relay/context.h"
#include "relay/ledger/dead_letters.h"

namespace forebay::admin {

// Thread-safe.
class Monitor {
 public:
  struct Setting {
    std::vector<config::Source> sources;
    bool has_lakebase = false;
    bool running = true;
    bool sources_known = true;  // otherwise no backlog counts as stranded
    std::string gateway_name;
    ReloadReport reload;
    std::optional<PushReport> push;
    std::function<std::vector<BudgetReport>()> budgets = [] { return std::vector<BudgetReport>(); };
    relay::Counters counters_of_kinds;
  };

  Monitor(const relay::Context& context, Setting setting);
  // After a reload.
  void Configure(Setting setting);

  // Takes a sample. Call it again by the instant returned.
  Instant Step();
  // A fresh report. In a running relay it waits only a few seconds for the disk, and then gives
  // what Latest does.
  Report Current();

  // These never wait for the disk. The report is that of the last Step. If that is long ago, the
  // report says so, and has the parts' present states.
  Report Latest() const;
  std::vector<Moment> History() const;

 private:
  // What all sources and hops had done by some time.
  struct Totals {
    Instant at;
    std::int64_t received = 0;
    std::int64_t delivered = 0;
    std::map<NetworkHop, std::int64_t> wire_bytes;
  };
  // The senders that a source has turned away, for reasons that share a health part.
  struct Refusals {
    std::int64_t count = 0;
    std::optional<Instant> last_at;
  };

  Report Latest(Duration old_after) const;
  Report Compose(bool recount) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  Status AddBacklogs(Report& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  Status AddSkips(Report& report, bool recount) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  void ReportStranded(const Report& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  void ReportRefusals(const SourceReport& source, const relay::Counter& counter)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  void ReportMostlyBad(const Report& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  std::vector<Condition> ConditionsWithPauses(Report& report) const;
  void AddLinks(Report& report) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);
  void Remember(const Report& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(composing_);

  const relay::Context context_;

  const PastMoment started_at_;
  const bool running_;

  Mutex composing_;
  Setting setting_ ABSL_GUARDED_BY(composing_);
  std::map<storage::LaneId, std::int64_t> appended_ ABSL_GUARDED_BY(composing_);  // as last seen
  std::map<std::string, std::int64_t> received_ ABSL_GUARDED_BY(composing_);
  std::map<std::string, relay::DeadLetterCount> letters_ ABSL_GUARDED_BY(composing_);  // by source
  std::optional<std::uint64_t> skips_revision_ ABSL_GUARDED_BY(composing_);
  Instant recount_at_ ABSL_GUARDED_BY(composing_);
  std::set<std::string> stranded_ ABSL_GUARDED_BY(composing_);
  std::map<std::string, Refusals> refusals_ ABSL_GUARDED_BY(composing_);  // by that part's name
  std::set<std::string> mostly_bad_ ABSL_GUARDED_BY(composing_);
  BadShare bad_share_ ABSL_GUARDED_BY(composing_);
  Forecast forecast_ ABSL_GUARDED_BY(composing_);
  std::deque<Totals> totals_ ABSL_GUARDED_BY(composing_);  // one for each Moment

  mutable Mutex mutex_;
  Report latest_ ABSL_GUARDED_BY(mutex_);
  std::optional<Instant> latest_at_ ABSL_GUARDED_BY(mutex_);
  std::deque<Moment> history_ ABSL_GUARDED_BY(mutex_);
  // The report that Current asked for last. Its thread uses the other members, so it comes last.
  std::shared_future<Report> asked_for_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::admin
