#include "app/uplinks.h"

namespace forebay::app {

Status Uplinks::Configure(const relay::Context& context, const config::Config& config) {
  std::map<std::string, const config::Target*> targets;
  if (config.gateway.has_target()) targets[config.gateway.target.section] = &config.gateway.target;
  for (const config::Source& source : config.sources) {
    for (const config::Source* to : DestinationsOf(source))
      targets[to->target.section] = &to->target;
  }
  Status loaded;
  const MutexLock lock(mutex_);
  // A change to [lakebase] needs a restart. [databricks] is the first of the sections.
  if (config.lakebase && by_section_.empty()) {
    const std::string& minter = config.lakebase->workspace.section;
    section_of_lakebase_ = targets.contains(minter) ? minter : targets.begin()->first;
  }
  for (auto& [section, uplink] : by_section_) {
    if (!targets.contains(section)) uplink.budget().SetLimit({});
  }
  for (const auto& [section, target] : targets) {
    const auto [uplink, first] =
        by_section_.try_emplace(section, context, section, section == section_of_lakebase_);
    if (first) loaded.Update(uplink->second.budget().Load());
    uplink->second.Configure(*target, config.sources);
  }
  return loaded;
}

relay::Uplink& Uplinks::Of(const config::Target& target) {
  const MutexLock lock(mutex_);
  return by_section_.at(target.section);
}

relay::Uplink& Uplinks::OfLakebase() {
  const MutexLock lock(mutex_);
  return by_section_.at(section_of_lakebase_.value_or(""));
}

std::vector<admin::BudgetReport> Uplinks::Budgets() {
  std::vector<admin::BudgetReport> budgets;
  const MutexLock lock(mutex_);
  for (auto& [section, uplink] : by_section_) {
    uplink.TallyOverhead();
    const relay::DataBudget::Balance balance = uplink.budget().balance();
    if (balance.bytes > 0)
      budgets.push_back(
          {section, balance.bytes, balance.spent, balance.renews_at_us, uplink.hops()});
  }
  return budgets;
}

}  // namespace forebay::app
