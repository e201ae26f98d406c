// How `forebay init` fits a config to a link that is paid for by the byte.
#pragma once

#include <string>

#include "config/config.h"
#include "sources/setup.h"

namespace forebay::cli {

struct LinkPlan {
  std::string data_budget;  // empty for none
  Duration batch_delay{};
  Duration heartbeat_interval{};
  Duration checkpoint_interval{};
  bool reduces = false;  // unless the user says no
  Duration control_poll_interval = 4h;
};

// For answers that say that the link is metered. An allowance that is no size becomes the
// data_budget as it is, so that the config's own check refuses it.
LinkPlan PlanLink(const sources::Answers& answers);

// As a TOML array.
std::string ListOf(std::vector<std::string> names);

// The value of `on_change` for these rows. Empty if they have no readings that it could compare.
std::string ProposeOnChange(const config::RowShape& shape);

}  // namespace forebay::cli
