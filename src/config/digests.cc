#include "config/digests.h"

#include <array>

#include "base/crypto.h"
#include "base/text.h"
#include "config/config.h"

namespace forebay::config {
namespace {

// A digest is made of names. Release 0.2.0 stored a number for each name that it had, so those
// names keep that spelling: otherwise an upgrade would look like a changed config, and repeat rows.
std::string Spelled(const std::string& name) {
  static const auto* const numbers = new std::map<std::string, int>{
      // What every event has.
      {"scope 0", 0},
      {"scope 1", 1},
      {"scope 2", 2},
      {"partition", 3},
      {"sequence", 5},
      {"body", 9},
      {"body_encoding", 10},
      {"ingested_at", 13},
      // The keys of the kinds' columns.
      {"key offset", 4},
      {"key enqueued_time", 6},
      {"key partition_key", 7},
      {"key content_type", 8},
      {"key properties", 11},
      {"key system_properties", 12},
      {"key message_id", 14},
      {"key expiration_time", 15},
      {"key dequeue_count", 16},
      {"key run_id", 17},
      // Their groups.
      {"group property", 18},
      {"group annotation", 19},
      {"group annotation_or_property", 20},
      {"group ", 23},
      // The values of `format`, `body_compression` and `message_encoding`.
      {"raw", 0},
      {"none", 0},
      {"gzip", 1},
      {"deflate", 2},
      {"zstd", 3},
      {"base64", 1}};
  const auto found = numbers->find(name);
  return found == numbers->end() ? name : std::to_string(found->second);
}

std::string NameOf(Compression compression) {
  switch (compression) {
    case Compression::kNone:
      break;
    case Compression::kGzip:
      return "gzip";
    case Compression::kDeflate:
    case Compression::kDeflateBlock:
      return "deflate";
    case Compression::kZstd:
      return "zstd";
  }
  return "none";
}

std::string Describe(MessageEncoding encoding) {
  switch (encoding) {
    case MessageEncoding::kNone:
      break;
    case MessageEncoding::kBase64:
      return Spelled("base64");
  }
  return Spelled("none");
}

std::string Describe(const EnvelopeColumn& column) {
  const auto alone = [](const std::string& name) { return Spelled(name) + " "; };
  switch (column.fact) {
    case Fact::kScope:
      return alone("scope " + column.key);
    case Fact::kPartition:
      return alone("partition");
    case Fact::kSequence:
      return alone("sequence");
    case Fact::kBody:
      return alone("body");
    case Fact::kBodyEncoding:
      return alone("body_encoding");
    case Fact::kIngestedAt:
      return alone("ingested_at");
    case Fact::kRecordIndex:
    case Fact::kConstant:
    case Fact::kGatewayName:
      return "";  // no condition can test these
    case Fact::kOfKind:
      break;
  }
  const std::string key = "key " + column.key;
  if (column.group.empty() && Spelled(key) != key) return alone(key);
  return Spelled("group " + column.group) + " " + column.key;
}

// Release 0.2.0 spelled both wildcards alike.
std::string Describe(JsonPath path) {
  for (PathStep& step : path.steps) step.dotted = false;
  return FormatJsonPath(path);
}

std::string Describe(const Splitting& keys) {
  const Format raw{.name = Spelled("raw")};
  const Format& format = keys.format != nullptr ? *keys.format : raw;
  // Release 0.2.0 stored these two for every format.
  FormatOptions options = keys.options;
  options.insert({{"field_delimiter", ","}, {"header", "false"}});
  const std::string delimiter = options.extract("field_delimiter").mapped();
  const std::string header = options.extract("header").mapped();
  std::string text = fmt::format("{}\n{}\n{}\n{}\n{}\n{}",
                                 format.stored_as.empty() ? format.name : format.stored_as,
                                 Spelled(NameOf(keys.compression)), keys.charset, delimiter, header,
                                 keys.records ? Describe(*keys.records) : "");
  for (const auto& [key, value] : options) text += fmt::format("\n{}={}", key, value);
  return text;
}

// What decides a comparison besides its subject and values. Empty for a plain test of equality.
std::string DescribeWay(const Comparison& entry) {
  const ValueRules& rules = entry.rules;
  constexpr std::array kOperators = {"", " ne", " prefix", " lt", " le", " gt", " ge"};
  std::string text = kOperators.at(static_cast<std::size_t>(entry.op));
  for (const JsonPath& path : entry.more_paths) text += " " + Describe(path);
  if (!entry.typed.empty()) text += fmt::format(" typed {}", entry.typed.front());
  if (!entry.path) return text;
  const std::string column = Lower(entry.column);
  if (rules.decimal_comma) text += " comma";
  if (const auto* nulls = RuleFor(rules.null_values, column); nulls != nullptr && !column.empty()) {
    for (const Wanted& value : *nulls) text += " null " + value.text;
  }
  if (entry.reading < Comparison::Reading::kInstant) return text;
  text += " " + rules.zone_name;
  if (rules.date_order) text += rules.date_order == DateOrder::kDayFirst ? " dmy" : " mdy";
  if (const TimePattern* pattern = RuleFor(rules.time_formats, column)) text += pattern->text();
  if (const EpochUnit* unit = RuleFor(rules.epoch_units, column))
    text += std::array{" s", " ms", " us", " ns"}.at(static_cast<std::size_t>(*unit));
  return text;
}

// Digests are added up where the order means nothing.
std::uint64_t DigestOf(const Routing& routing, const Comparisons& condition) {
  std::uint64_t digest = 0;
  for (const Comparison& entry : condition) {
    const std::string subject = entry.path
                                    ? Join({Describe(*entry.path), Describe(routing.splitting),
                                            Join(routing.field_names.in_order, ",")},
                                           "\n")
                                    : Describe(entry.fact);
    const std::string way = DescribeWay(entry);
    for (const Wanted& value : entry.values) {
      digest += Digest(fmt::format("{}\n{}\n{}{}{}", subject, value.number.has_value(), value.text,
                                   value.is_filter ? " filter" : "", way));
    }
  }
  return digest;
}

}  // namespace

std::uint64_t SplittingDigest(const RowShape& shape) {
  return Digest(fmt::format("{}\n{}", Describe(shape.message_encoding), Describe(shape.splitting)));
}

std::uint64_t RouteDigest(const RowShape& shape, const Routing::Route& route) {
  const Routing& routing = shape.routing;
  return Digest(fmt::format("{} {} {} {}", route.name, Describe(shape.message_encoding),
                            DigestOf(routing, route.when),
                            DigestOf(routing, routing.drop_when.value_or(Comparisons()))));
}

std::uint64_t ReducingDigest(const Source& to) {
  const Reducing& reducing = *to.rows.reducing;
  const RowShape& records = to.rows.of_records();
  std::string text =
      fmt::format("{} {} {} {} {} {} {} {}\n{}\n{}\n{}", to.route(), to.target.workspace_url,
                  to.table, reducing.name(), reducing.window ? Micros(reducing.window->every) : 0,
                  SplittingDigest(records), RoutingDigest(records), RouteDigest(records, {}),
                  Join(reducing.key, " "), Join(reducing.values, " "), reducing.time);
  for (const Field& field : records.fields)
    text += fmt::format("\n{} {}", field.column, Describe(field.path));
  return Digest(text);
}

std::uint64_t RoutingDigest(const RowShape& shape) {
  std::uint64_t digest = 0;
  for (const Routing::Route& route : shape.routing.routes) digest += RouteDigest(shape, route);
  return digest;
}

}  // namespace forebay::config
