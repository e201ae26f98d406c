#include "rows/reduce/sample_writer.h"

#include <algorithm>

#include "base/text.h"
#include "base/time_text.h"

namespace forebay::rows {
namespace {

using Kind = Slot::Kind;

bool Names(const std::vector<std::string>& names, const Slot& column) {
  return std::ranges::any_of(
      names, [&](const std::string& name) { return EqualIgnoringCase(name, column.name); });
}

// The one timestamp of the body that is neither of the key nor a value. Null if there is no such
// one.
const Slot* OnlyTimestamp(const config::Reducing& reducing, std::span<const Slot> body) {
  const auto is_one = [&](const Slot& column) {
    return column.kind == Kind::kTimestamp && !Names(reducing.key, column) &&
           !Names(reducing.values, column);
  };
  return std::ranges::count_if(body, is_one) == 1 ? &*std::ranges::find_if(body, is_one) : nullptr;
}

}  // namespace

std::string TimestampText(std::int64_t unix_us) {
  const std::int64_t micros = (unix_us % 1000 + 1000) % 1000;
  std::string text = FormatMillis((unix_us - micros) / 1000);
  return text.insert(text.size() - 1, fmt::format("{:03}", micros));
}

Result<std::unique_ptr<SampleWriter>> SampleWriter::Make(const config::Reducing& reducing,
                                                         const config::UsualSeries& usual,
                                                         const Slot& row,
                                                         std::size_t body_columns) {
  auto writer = std::make_unique<SampleWriter>();
  const auto lacks = [&](const std::string& name, const char* what) {
    return Fail(Code::kFailedPrecondition, "{} names {}, and the rows have no such {}",
                reducing.name(), name, what);
  };
  for (const auto& [names, cells] :
       {std::pair(&reducing.key, &writer->key_), std::pair(&reducing.values, &writer->values_)}) {
    for (const std::string& name : *names) {
      if (row.Find(name) == nullptr) return lacks(name, "column");
      cells->push_back(writer->Keep(*row.Find(name)));
    }
  }
  const Slot* time = row.Find(reducing.time);
  if (!reducing.time.empty() && (time == nullptr || time->kind != Kind::kTimestamp))
    return lacks(reducing.time, "timestamp");
  if (time == nullptr && reducing.on_change)
    time = OnlyTimestamp(reducing, std::span(row.children).first(body_columns));
  if (time != nullptr) writer->time_slot_ = time->index;
  if (reducing.window) return writer;

  for (const std::string& name :
       usual.key.empty() ? std::vector<std::string>{"quality"} : usual.qualities) {
    if (const Slot* column = row.Find(name)) writer->qualities_.push_back(writer->Keep(*column));
  }
  if (const Slot* name = usual.key.empty() ? nullptr : row.Find(usual.key.back()))
    writer->name_ = writer->Keep(*name);
  if (const Slot* type = row.Find(usual.type)) writer->type_ = writer->Keep(*type);
  writer->plain_types_.assign(usual.plain_types.begin(), usual.plain_types.end());
  return writer;
}

std::size_t SampleWriter::Keep(const Slot& column) {
  if (IsKept(column)) return *places_[column.index].cell;
  const std::size_t cell = cells_.size();
  cells_.emplace_back();
  KeepAsPart(column, cell);
  places_[column.index].is_part = !column.children.empty();
  return cell;
}

void SampleWriter::KeepAsPart(const Slot& slot, std::size_t cell) {
  places_.resize(std::max(places_.size(), slot.index + 1));
  places_[slot.index] = {cell, true};
  for (const Slot& child : slot.children) KeepAsPart(child, cell);
}

void SampleWriter::BeginRecord(Buffer& /*out*/) {
  std::ranges::fill(cells_, relay::Cell());
  time_us_.reset();
  bytes_ = 0;
}

void SampleWriter::Undo(const Slot& slot, std::size_t /*mark*/) {
  if (slot.index == time_slot_) time_us_.reset();
  if (IsKept(slot)) Put(slot, {});
}

void SampleWriter::Put(const Slot& slot, relay::Cell cell) {
  const Place& place = places_[slot.index];
  relay::Cell& kept = cells_[*place.cell];
  if (!place.is_part) {
    kept = std::move(cell);
    return;
  }
  auto& text = relay::IsNull(kept) ? kept.emplace<std::string>() : std::get<std::string>(kept);
  PutNumber(slot.index, text);
  relay::PutCell(cell, text);
}

void SampleWriter::Text(const Slot& slot, std::string_view text) {
  bytes_ += text.size();
  if (!IsKept(slot)) return;
  Put(slot, slot.kind == Kind::kDecimal ? relay::Cell(relay::Decimal{std::string(text)})
                                        : relay::Cell(std::string(text)));
}

void SampleWriter::Integer(const Slot& slot, std::int64_t number) {
  if (slot.index == time_slot_) time_us_ = number;
  if (!IsKept(slot)) return;
  if (IsNumber(slot.kind)) return Put(slot, number);
  if (slot.kind == Kind::kBoolean) return Put(slot, number != 0 ? "true" : "false");
  std::string time = TimestampText(slot.kind == Kind::kDate ? number * kMicrosPerDay : number);
  if (slot.kind != Kind::kTimestamp) time.resize(time.find(slot.kind == Kind::kDate ? 'T' : 'Z'));
  Put(slot, std::move(time));
}

void SampleWriter::Real(const Slot& slot, double number) {
  if (!IsKept(slot)) return;
  // A FLOAT 0.1 is compared and averaged as 0.1, and not as 0.10000000149.
  if (slot.kind == Kind::kFloat)
    number = ParseNumber<double>(fmt::format("{}", static_cast<float>(number))).value_or(number);
  Put(slot, number);
}

// Saves converting a number that nothing here needs.
bool SampleWriter::RealAsWritten(const Slot& slot, std::string_view /*digits*/) {
  return !IsKept(slot);
}

bool SampleWriter::Null(const Slot& slot) {
  if (IsKept(slot)) Put(slot, {});
  return true;
}

void SampleWriter::BeginEntry(const Slot& map, std::string_view key, std::int64_t /*key_number*/) {
  Text(map, key);
}

void SampleWriter::Take(relay::Sample& sample) {
  sample.series.clear();
  for (const std::size_t cell : key_) relay::PutCell(cells_[cell], sample.series);
  sample.quality.clear();
  for (const std::size_t cell : qualities_) relay::PutCell(cells_[cell], sample.quality);
  const auto* name = name_ ? std::get_if<std::string>(&cells_[*name_]) : nullptr;
  name != nullptr ? sample.name.assign(*name) : sample.name.erase();
  const auto is_null = [this](std::size_t cell) { return relay::IsNull(cells_[cell]); };
  sample.must_be_sent = (name_ && name == nullptr) ||
                        (!key_.empty() && std::ranges::all_of(key_, is_null)) ||
                        (type_ && std::ranges::count(plain_types_, cells_[*type_]) == 0);
  sample.time_us = time_us_;
  sample.values.resize(values_.size());
  for (std::size_t i = 0; i < values_.size(); ++i) sample.values[i] = std::move(cells_[values_[i]]);
}

}  // namespace forebay::rows
