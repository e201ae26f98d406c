// What `on_change` and `window` read of a record.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "storage/log/range.h"

namespace forebay::relay {

struct Decimal {
  std::string digits;
  bool operator==(const Decimal&) const = default;
};

// The value of one column. A double is finite. What is no number is text, as a body could give it.
using Cell = std::variant<std::monostate, std::int64_t, double, Decimal, std::string>;

inline bool IsNull(const Cell& cell) { return std::holds_alternative<std::monostate>(cell); }
// Nothing if it is no number. A long double holds every 64-bit integer exactly.
std::optional<long double> NumberOf(const Cell& cell);
// Two cells are equal exactly if they give the same bytes.
void PutCell(const Cell& cell, std::string& out);
Cell TakeCell(ByteReader& in);

struct Sample {
  std::string series;  // the cells of its key, through PutCell
  std::string name;    // of the series, if its format names them
  std::vector<Cell> values;
  std::string quality;  // the cells of those columns, through PutCell
  std::optional<std::int64_t> time_us;
  std::int64_t arrived_us = 0;  // at the relay, or before that at a service
  bool must_be_sent = false;    // such as a birth, or a row whose series is not known
};

// A record of a lane.
struct RecordId {
  storage::Sequence sequence = storage::kBeforeFirst;
  std::int64_t record = 0;
  auto operator<=>(const RecordId&) const = default;
};

}  // namespace forebay::relay
