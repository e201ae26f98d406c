#include "rows/reduce/window_record.h"

#include <algorithm>

#include "rows/reduce/sample_writer.h"

namespace forebay::rows {

namespace named = config::window_column;

WindowRecord::WindowRecord(const config::RowShape& shape)
    : seconds_(shape.reducing->window->every / 1s),
      has_numbering_(FindColumn(shape.schema, named::kNumbering) != nullptr) {
  for (const std::string& name : shape.reducing->key) {
    const auto fills_it = [&](const auto& column) { return column.column.name == name; };
    key_.push_back(std::ranges::any_of(shape.envelope, fills_it) ? "" : name);
  }
  for (const std::string& name : shape.reducing->values) {
    const bool is_number = FindColumn(shape.schema, name + named::kCount) != nullptr;
    values_.push_back({name + named::kMin, name + named::kMax, name + named::kMean,
                       name + named::kLast, is_number ? name + named::kCount : ""});
  }
}

void WindowRecord::Add(std::string_view name, const relay::Cell& cell) {
  if (name.empty() || relay::IsNull(cell)) return;
  std::string& text = texts_.emplace_back();
  if (const auto* whole = std::get_if<std::int64_t>(&cell)) text = std::to_string(*whole);
  if (const auto* real = std::get_if<double>(&cell)) text = fmt::format("{}", *real);
  if (const auto* decimal = std::get_if<relay::Decimal>(&cell)) text = decimal->digits;
  const auto* string = std::get_if<std::string>(&cell);
  if (string != nullptr) text = *string;
  record_.push_back({.kind = string != nullptr ? Value::Kind::kString : Value::Kind::kNumber,
                     .text = text,
                     .key = name});
}

const Value& WindowRecord::Of(const relay::WindowRow& window,
                              std::optional<std::int32_t> numbering) {
  record_.assign(1, {Value::Kind::kObject});
  texts_.clear();
  ByteReader key(window.series);
  for (const std::string& name : key_) Add(name, relay::TakeCell(key));
  Add(named::kStart, TimestampText(window.start_us));
  Add(named::kSeconds, seconds_);
  Add(named::kSamples, window.samples);
  auto totals = window.totals.begin();
  for (std::size_t value = 0; value < values_.size(); ++value) {
    const Names& names = values_[value];
    const bool has_any = totals != window.totals.end() && totals->value == value;
    const std::int64_t count = has_any ? totals->count : 0;
    if (count > 0) {
      Add(names.min, totals->min);
      Add(names.max, totals->max);
      // Rounding must not take the mean of equal numbers away from them.
      Add(names.mean, static_cast<double>(std::clamp(totals->sum / count, *NumberOf(totals->min),
                                                     *NumberOf(totals->max))));
    }
    if (has_any) Add(names.last, (totals++)->last);
    Add(names.count, count);
  }
  Add(named::kLastAt, TimestampText(window.last_us));
  if (!window.was_left_over) {
    Add(named::kLastSequence, window.last.sequence);
    Add(named::kLastRecord, window.last.record);
  }
  if (has_numbering_ && numbering) Add(named::kNumbering, std::int64_t{*numbering});
  record_.front().inside = static_cast<std::uint32_t>(record_.size() - 1);
  return record_.front();
}

}  // namespace forebay::rows
