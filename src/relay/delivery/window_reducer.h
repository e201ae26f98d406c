// `window`: keeps a plan of each lane's windows, and lets the batch builder go only as far as they
// are closed.
//
// When a window closes depends on the clock, so its end is synced before its row is sent. A plan
// that is made again, as after a kill, then gives the same rows. The acknowledged ones are stored
// with the cursor, and that plan leaves them out.
#pragma once

#include "relay/delivery/reducer.h"

namespace forebay::relay {

std::unique_ptr<Reducer> MakeWindowReducer(const Context& context, const config::Source& to,
                                           Scheduler& scheduler, SharedReader& reader,
                                           RowEncoder& encoder);

}  // namespace forebay::relay
