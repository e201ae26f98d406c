// Rows as JSON, for people to look at.
#pragma once

#include <functional>
#include <string>

#include "rows/envelope.h"
#include "storage/log/block.h"

namespace forebay::rows {

// For one thread. Fails as the relay would for an event that cannot be a row.
using Preview =
    std::function<Result<std::string>(const storage::Origin& origin, const storage::Event& event)>;

// `table` is used only by a shape that takes its columns from there.
Result<Preview> PreviewRows(const EventFormats& formats, config::RowShape shape,
                            const std::vector<config::Column>& table);

// Gives an event's raw row, or failing that its stored bytes as a base64 body. It never fails.
Preview PreviewEvents(const EventFormats& formats);

}  // namespace forebay::rows
