// The rows that `on_change` or `window` gives for a run of one lane's events, as JSON. It knows
// nothing of what was sent before that run.
#pragma once

#include "rows/table/preview.h"

namespace forebay::rows {

// For one thread.
class ReducedPreview {
 public:
  // `shape` must reduce. `table` is as for PreviewRows.
  static Result<std::unique_ptr<ReducedPreview>> Make(const EventFormats& formats,
                                                      config::RowShape shape,
                                                      const std::vector<config::Column>& table);
  virtual ~ReducedPreview() = default;

  // Visits the event's bad records, and the rows that are known by now.
  virtual void Add(const storage::Origin& origin, const storage::Event& event,
                   const OnRow& visit) = 0;
  // Visits the rest. The next event begins a new run.
  virtual void End(const OnRow& visit) = 0;
};

}  // namespace forebay::rows
