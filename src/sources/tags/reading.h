// What the kinds that read machines have in common: an event holds readings, and each is one row.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "base/status.h"

namespace forebay::tags {

enum class Quality : std::uint8_t { kGood, kUncertain, kBad };

// Text must be UTF-8. A float keeps its shortest digits, so that 0.1 stays 0.1. An unsigned number
// that no BIGINT can hold goes into string_value, as do NaN and the infinities, which Zerobus
// refuses.
using TagValue = std::variant<std::monostate, std::int64_t, std::uint64_t, float, double, bool,
                              std::string_view>;

struct Reading {
  std::string_view tag;
  std::optional<std::int64_t> measured_at_us;
  Quality quality = Quality::kGood;
  std::string_view status;  // in the protocol's own words
  TagValue value;
  bool is_historical = false;
  std::optional<std::int64_t> server_time_us;  // when the device's server had the value
};

// Reads one kind's stored events. It is constructed from the source's config::FormatOptions, which
// are empty where no config is at hand. A failure quotes nothing of the event.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // `payload` is what the kind appended to BeginEvent. It outlives the calls that follow.
  virtual Status Open(std::string_view payload, std::int64_t received_at_us) = 0;
  virtual std::size_t size() const = 0;
  // A failure makes only this reading bad. Its text lasts until the next call.
  virtual Result<Reading> Get(std::size_t index) = 0;
};

}  // namespace forebay::tags
