#pragma once

#include <memory>

#include "config/config.h"
#include "relay/context.h"
#include "relay/delivery/catalog.h"
#include "relay/delivery/sink.h"
#include "rows/envelope.h"

namespace forebay::rows {

// `catalog` must outlive the result. It gives the rows their types, and their columns too if the
// source has no schema. The events that it is given must come from SplitEventsOf.
std::unique_ptr<relay::RowEncoder> MakeEncoder(const relay::Context& context,
                                               const EventFormats& formats,
                                               const config::Source& source,
                                               relay::Catalog& catalog);

// What a stream of these rows is opened with: see RowEncoder::Prepare.
Result<std::string> Descriptor(const config::RowShape& shape,
                               const std::vector<config::Column>& table);

}  // namespace forebay::rows
