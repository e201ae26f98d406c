#pragma once

#include <memory>

#include "config/config.h"
#include "relay/context.h"
#include "relay/delivery/catalog.h"
#include "relay/delivery/sink.h"
#include "rows/envelope.h"

namespace forebay::rows {

// `catalog` is null unless the source takes its columns from the table, and must outlive the
// result.
std::unique_ptr<relay::RowEncoder> MakeEncoder(const relay::Context& context,
                                               const EventFormats& formats,
                                               const config::Source& source,
                                               const relay::Catalog* catalog);

// What a stream of these rows is opened with: see RowEncoder::Prepare.
Result<std::string> Descriptor(const config::RowShape& shape,
                               const std::vector<config::Column>& table);

}  // namespace forebay::rows
