// Digests of the keys that split and route events. The log stores them with cursors and dead
// letters, to notice a changed config. So what goes into one must stay the same between releases.
#pragma once

#include <cstdint>

#include "config/row_shape.h"

namespace forebay::config {

struct Source;

// Of what decides which records an event has.
std::uint64_t SplittingDigest(const RowShape& shape);
// Of what decides which records one route takes. `shape` is the source's, or any route's.
std::uint64_t RouteDigest(const RowShape& shape, const Routing::Route& route);
// Of all routes, in whatever order they are written. 0 if there is none.
std::uint64_t RoutingDigest(const RowShape& shape);
// Of what a source or a route that reduces must keep, for its stored state to stay true.
std::uint64_t ReducingDigest(const Source& to);

}  // namespace forebay::config
