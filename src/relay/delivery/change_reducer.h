// `on_change`: judges each record as the batch builder reaches it, and stores what was last sent.
#pragma once

#include "relay/delivery/reducer.h"

namespace forebay::relay {

std::unique_ptr<Reducer> MakeChangeReducer(const Context& context, const config::Source& to,
                                           Scheduler& scheduler, RowEncoder& encoder);

}  // namespace forebay::relay
