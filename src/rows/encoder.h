#pragma once

#include <memory>

#include "config/config.h"
#include "relay/catalog.h"
#include "relay/context.h"
#include "relay/sink.h"

namespace forebay::rows {

// `catalog` is null unless the source takes its columns from the table, and must outlive the
// result.
std::unique_ptr<relay::RowEncoder> MakeEncoder(const config::Source& source, Health& health,
                                               const Clock& clock, const relay::Catalog* catalog);

// The event as a JSON object: its raw row, or failing that its stored bytes as a base64 body.
std::string DescribeEvent(const storage::Origin& origin, const storage::Event& event,
                          std::int64_t received_at_us);

}  // namespace forebay::rows
