// Decides what a report means. `status`, the page, the metrics and heartbeats all show this.
#pragma once

#include "admin/report.h"

namespace forebay::admin {

// Fills in the hops, the troubles and their groups, and each source's state and cause.
void AddStates(const std::vector<Condition>& conditions, bool has_lakebase, Report& report);
// Adds to `attention` and `warnings`. The rest of the report must be complete.
void AddVerdict(Report& report);

// Every reason why the verdict is not "ok", each in a sentence, and the worst first.
std::vector<std::string> Problems(const Report& report);

}  // namespace forebay::admin
