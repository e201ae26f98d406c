// Rows as JSON, for people to look at.
#pragma once

#include <functional>
#include <string>

#include "rows/envelope.h"
#include "storage/log/block.h"

namespace forebay::rows {

// Is given each row in turn, or the reason why the relay could not make it.
using OnRow = std::function<void(std::size_t record, const Result<std::string>& row)>;
// For one thread. It visits the rows that one table would get of an event.
using RowPreview = std::function<void(const storage::Origin& origin, const storage::Event& event,
                                      const OnRow& visit)>;

// `table` is used only by a shape that takes its columns from there.
Result<RowPreview> PreviewRows(const EventFormats& formats, config::RowShape shape,
                               const std::vector<config::Column>& table);

// For one thread. Gives an event's raw row, or failing that its stored bytes as a base64 body.
using EventPreview =
    std::function<std::string(const storage::Origin& origin, const storage::Event& event)>;
EventPreview PreviewEvents(const EventFormats& formats);

}  // namespace forebay::rows
