#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace forebay::config {

// Gives `running`, and every copy of its parts, the credentials that `next` has for the same
// services. Returns the other keys that have changed.
std::vector<std::string> Rotate(const Config& running, const Config& next);

// For the kinds of source. False if `next` is for another way or another tenant.
bool Rotate(const std::optional<Entra>& running, const std::optional<Entra>& next);

// What a reload must do for the `keys` that Rotate returned.
struct ReloadPlan {
  std::set<std::string> sources;  // to stop if they run, and to start if `next` has them
  bool gateway = false;           // all that [gateway] sets up starts again
  std::vector<std::string> needs_restart;
};
ReloadPlan PlanReload(const Config& running, const Config& next,
                      const std::vector<std::string>& keys);
// The names, in lower case, of the sources that are added, removed or changed in any key.
std::set<std::string> SourcesWrittenOtherwise(const Config& running, const Config& next);
// Makes `running` describe the relay as it is once the plan has been carried out.
void ApplyReload(const ReloadPlan& plan, const Config& next, Config& running);

}  // namespace forebay::config
