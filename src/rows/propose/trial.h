// Runs a proposed mapping over its sample, as the relay would.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "rows/envelope.h"

namespace forebay::rows {

// As the log would hold it.
struct StoredEvent {
  std::string kind;  // empty for a bare body
  std::string bytes;
};

// The envelope of a bare body.
std::unique_ptr<Envelope> MakeBareEnvelope(const config::RowShape& shape);

struct Trial {
  std::map<std::int64_t, std::int64_t> events_by_rows;
  // What went to the rescue column, by its path, and how often.
  std::map<std::string, std::int64_t> rescued;
  std::set<std::string> refused_values;  // the keys of those that are more than a NaN

  // Comments for a config.
  std::string Describe() const;
};

// Fails, naming the event, if one is refused or gives no row. `shape` must have a rescue column.
Result<Trial> TryMapping(EventFormats formats, const config::RowShape& shape,
                         const std::vector<StoredEvent>& events);

}  // namespace forebay::rows
