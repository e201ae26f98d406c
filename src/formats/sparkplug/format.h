// Sparkplug B: each metric is a record, and a message that has none gives one record.
#pragma once

#include "config/format.h"

namespace forebay::sparkplug {

config::Format Format();

}  // namespace forebay::sparkplug
