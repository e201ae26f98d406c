#include "relay/delivery/reducer.h"

#include "relay/delivery/change_reducer.h"
#include "relay/delivery/window_reducer.h"

namespace forebay::relay {

std::unique_ptr<Reducer> MakeReducer(const Context& context, const config::Source& to,
                                     Scheduler& scheduler, SharedReader& reader,
                                     RowEncoder& encoder) {
  // A reload may have raised max_series.
  context.shared.Count(to.full_name(),
                       [](SourceCounters& counters) { counters.last_unreduced_at.reset(); });
  if (!to.rows.reducing) return nullptr;
  return to.rows.has_window() ? MakeWindowReducer(context, to, scheduler, reader, encoder)
                              : MakeChangeReducer(context, to, scheduler, encoder);
}

}  // namespace forebay::relay
