#include "config/digests.h"

#include "base/crypto.h"
#include "base/text.h"

namespace forebay::config {
namespace {

std::string Describe(const Splitting& keys) {
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", static_cast<int>(keys.format),
                     static_cast<int>(keys.compression), keys.charset, keys.field_delimiter,
                     keys.header, keys.records ? FormatJsonPath(*keys.records) : "");
}

// Digests are added up where the order means nothing.
std::uint64_t DigestOf(const Routing& routing, const Comparisons& condition) {
  std::uint64_t digest = 0;
  for (const Comparison& entry : condition) {
    const std::string subject =
        entry.path ? Join({FormatJsonPath(*entry.path), Describe(routing.splitting),
                           Join(routing.field_names, ",")},
                          "\n")
                   : fmt::format("{} {}", static_cast<int>(entry.fact.fact), entry.fact.key);
    for (const Comparison::Wanted& value : entry.values)
      digest += Digest(fmt::format("{}\n{}\n{}", subject, value.number.has_value(), value.text));
  }
  return digest;
}

}  // namespace

std::uint64_t SplittingDigest(const RowShape& shape) {
  return Digest(
      fmt::format("{}\n{}", static_cast<int>(shape.message_encoding), Describe(shape.splitting)));
}

std::uint64_t RouteDigest(const RowShape& shape, const Routing::Route& route) {
  const Routing& routing = shape.routing;
  return Digest(fmt::format("{} {} {} {}", route.name, static_cast<int>(shape.message_encoding),
                            DigestOf(routing, route.when),
                            DigestOf(routing, routing.drop_when.value_or(Comparisons()))));
}

std::uint64_t RoutingDigest(const RowShape& shape) {
  std::uint64_t digest = 0;
  for (const Routing::Route& route : shape.routing.routes) digest += RouteDigest(shape, route);
  return digest;
}

}  // namespace forebay::config
