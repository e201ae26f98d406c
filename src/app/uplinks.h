// The uplink of each target that the relay has used. Thread-safe.
#pragma once

#include "admin/report.h"
#include "relay/delivery/uplink.h"

namespace forebay::app {

class Uplinks {
 public:
  // At the start and after each reload. It fails if what was spent of a budget cannot be read.
  Status Configure(const relay::Context& context, const config::Config& config);
  // `target` must be of the last config. The result lasts as long as this does.
  relay::Uplink& Of(const config::Target& target);
  // That whose budget Lakebase counts against. The first config must have had a [lakebase].
  relay::Uplink& OfLakebase();
  // It also brings each budget up to date.
  std::vector<admin::BudgetReport> Budgets();

 private:
  Mutex mutex_;
  std::optional<std::string> section_of_lakebase_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, relay::Uplink> by_section_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::app
