#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/status.h"
#include "config/column_type.h"
#include "sources/mqtt/message.h"

namespace forebay::mqtt {

std::vector<config::Column> SparkplugColumns();

// A JSON array with a record for each metric, whose fields are those columns. A message that has no
// metric gives one record. `known` and `splits_templates` are as event.fbs describes them.
// A failure quotes nothing.
Result<std::string> SparkplugRecords(std::string_view topic, std::string_view body,
                                     std::span<const KnownMetric> known, bool splits_templates);

}  // namespace forebay::mqtt
