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

}  // namespace

std::uint64_t SplittingDigest(const RowShape& shape) {
  return Digest(
      fmt::format("{}\n{}", static_cast<int>(shape.message_encoding), Describe(shape.splitting)));
}

// Digests are added up where the order means nothing.
std::uint64_t RouteDigest(const Routing& routing, const Routing::Route& route) {
  std::uint64_t digest = Digest(route.name);
  for (const Comparison& entry : route.when) {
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

std::uint64_t RoutingDigest(const Routing& routing) {
  std::uint64_t digest = 0;
  for (const Routing::Route& route : routing.routes)
    digest += Digest(std::to_string(RouteDigest(routing, route)));
  return digest;
}

}  // namespace forebay::config
