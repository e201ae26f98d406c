// What a document holds around its records, such as a gateway's name beside a list of readings.
#pragma once

#include <functional>
#include <string>

#include "rows/route/splitter.h"

namespace forebay::rows {

using OnSurrounding = std::function<void(const std::string& path, const Value& value)>;

// The path as it is visited.
std::string RescueKeyOf(std::span<const config::PathStep> steps);

// Visits the values beside the way that `records` takes to `record`. It leaves out those that are
// beside the way to the `previous` record too, so each is visited once for an event.
void VisitSurroundings(Splitter& splitter, const config::JsonPath& records, std::size_t record,
                       std::optional<std::size_t> previous, const OnSurrounding& visit);

}  // namespace forebay::rows
