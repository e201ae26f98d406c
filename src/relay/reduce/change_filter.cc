#include "relay/reduce/change_filter.h"

#include <cmath>

#include "base/crypto.h"
#include "base/text.h"

namespace forebay::relay {
namespace {

constexpr std::int64_t kNoTime = SeriesState::kNoTime;
// Longer text is remembered by its digest.
constexpr std::size_t kLongestKeptText = 128;
constexpr std::size_t kSlotsSearchedForReuse = 8;

bool IsLong(std::string_view text) { return text.size() > kLongestKeptText; }
std::string Shortened(const std::string& text) {
  return IsLong(text) ? '\xFF' + std::to_string(Digest(text)) : text;
}
bool SameText(const std::string& kept, const std::string& text) {
  return IsLong(text) ? kept == Shortened(text) : kept == text;
}

bool IsPast(config::Deadband deadband, const Cell& kept, const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    const auto* before = std::get_if<std::string>(&kept);
    return before == nullptr || !SameText(*before, *text);
  }
  if (kept == cell) return false;
  const std::optional<long double> from = NumberOf(kept);
  const std::optional<long double> to = NumberOf(cell);
  if (!from || !to || deadband.amount == 0) return true;
  const long double width = deadband.amount * (deadband.is_fraction ? std::abs(*from) : 1);
  // 20.3 - 20.2 is a little more than 0.1 in binary.
  const long double rounding = std::holds_alternative<std::int64_t>(cell)
                                   ? 0
                                   : std::abs(*to) * 2 * std::numeric_limits<double>::epsilon();
  return std::abs(*to - *from) > width + rounding;
}

// Such a lane has gaps, so its samples say nothing of what lies between them.
bool IsOutOfTurn(const storage::Lane& lane) { return lane.purpose == storage::Purpose::kRetry; }

bool IsLate(const SeriesState& last, const Sample& sample) {
  return sample.time_us && *sample.time_us < last.latest_us;
}

}  // namespace

ChangeFilter::ChangeFilter(const config::Reducing& rules)
    : rules_(*rules.on_change), max_series_(rules.max_series) {
  for (const std::string& column : rules.values) {
    const auto own = rules_.deadband_of_column.find(Lower(column));
    deadbands_.push_back(own == rules_.deadband_of_column.end() ? rules_.deadband : own->second);
  }
}

void ChangeFilter::Reset(std::vector<SeriesState> slots) {
  slots_ = std::move(slots);
  index_.clear();
  for (std::uint32_t slot = 0; slot < slots_.size(); ++slot) {
    if (!slots_[slot].series.empty()) index_[slots_[slot].series] = slot;
  }
  any_is_certain_ = true;
  changes_.clear();
}

// Events from the past, such as those of a replay, make series of their own.
SeriesState* ChangeFilter::Find(const Sample& sample, const storage::Lane& lane) {
  key_.clear();
  PutNumber(lane.is_intake() || IsOutOfTurn(lane) ? 0 : lane.id, key_);
  IsLong(sample.series) ? key_.append(Shortened(sample.series)) : key_.append(sample.series);
  // Series mostly come in the same order each time, and a look-up misses the cache.
  for (const std::size_t guess : {last_found_ + 1, last_found_}) {
    if (guess < slots_.size() && slots_[guess].series == key_) return &slots_[last_found_ = guess];
  }
  const auto found = index_.find(key_);
  return found == index_.end() ? nullptr : &slots_[last_found_ = found->second];
}

// The next sample of a series that has been quiet for at_least_every goes anyway, so its slot is
// free.
SeriesState* ChangeFilter::Add(std::int64_t arrived_us) {
  std::size_t slot = slots_.size();
  if (slot < max_series_) slots_.emplace_back();
  for (std::size_t tries = 0; slot == slots_.size(); ++tries) {
    if (tries == kSlotsSearchedForReuse) return nullptr;
    const std::size_t other = next_to_reuse_++ % slots_.size();
    if (arrived_us - slots_[other].arrived_us > Micros(rules_.at_least_every)) slot = other;
  }
  index_.erase(slots_[slot].series);
  index_[key_] = static_cast<std::uint32_t>(slot);
  return &(slots_[slot] = {key_});
}

std::uint64_t ChangeFilter::PartitionOf(const storage::Lane& lane) {
  if (last_partition_.first != lane.id) last_partition_ = {lane.id, Digest(lane.origin.partition)};
  return last_partition_.second;
}

// A device's clock may stand still, and the relay's may step back.
bool ChangeFilter::IsDue(const SeriesState& last, const Sample& sample) const {
  const bool clock_runs = last.time_us != kNoTime && sample.time_us > last.latest_us;
  const std::int64_t elapsed_us =
      clock_runs ? *sample.time_us - last.time_us : std::abs(sample.arrived_us - last.arrived_us);
  return elapsed_us >= Micros(rules_.at_least_every);
}

bool ChangeFilter::HasMoved(const SeriesState& last, const Sample& sample) const {
  if (!SameText(last.quality, sample.quality) || last.values.size() != sample.values.size())
    return true;
  const auto own = rules_.deadband_of_series.find(sample.name);
  for (std::size_t i = 0; i < sample.values.size(); ++i) {
    if (IsPast(own == rules_.deadband_of_series.end() ? deadbands_[i] : own->second, last.values[i],
               sample.values[i]))
      return true;
  }
  return false;
}

bool ChangeFilter::LeavesOut(const Sample& sample, const storage::Lane& lane, RecordId id) {
  if (sample.must_be_sent || IsOutOfTurn(lane)) return false;
  SeriesState* last = Find(sample, lane);
  if (last == nullptr || !last->is_certain || last->late_since_us != kNoTime) return false;
  // Between two lanes of one partition, another relay may have sent rows.
  const bool follows = last->lane == lane.id ? last->id < id : last->partition != PartitionOf(lane);
  if (!follows || IsLate(*last, sample) || IsDue(*last, sample) || HasMoved(*last, sample))
    return false;
  last->latest_us = sample.time_us.value_or(last->latest_us);
  changes_.push_back({static_cast<std::uint32_t>(last - slots_.data()), last->latest_us});
  return true;
}

// One wrong time, or a clock that was set back, must not make a series late for ever.
void ChangeFilter::OnLate(SeriesState& state, const Sample& sample) const {
  if (state.late_since_us == kNoTime) state.late_since_us = sample.arrived_us;
  if (std::abs(sample.arrived_us - state.late_since_us) >= Micros(rules_.at_least_every))
    state = {.series = std::move(state.series), .arrived_us = sample.arrived_us};
}

bool ChangeFilter::OnSent(const Sample& sample, const storage::Lane& lane, RecordId id) {
  SeriesState* state = Find(sample, lane);
  if (state == nullptr && IsOutOfTurn(lane)) return true;
  if (state == nullptr) state = Add(sample.arrived_us);
  if (state == nullptr) return false;
  if (IsOutOfTurn(lane)) {
    state->is_certain = false;
  } else if (IsLate(*state, sample)) {
    OnLate(*state, sample);
  } else if (state->lane == lane.id && id <= state->id) {
    return true;  // it is being sent again
  } else {
    *state = {.series = std::move(state->series),
              .is_certain = any_is_certain_ = true,
              .quality = Shortened(sample.quality),
              .values = sample.values,
              .time_us = sample.time_us.value_or(kNoTime),
              .arrived_us = sample.arrived_us,
              .id = id,
              .lane = lane.id,
              .partition = PartitionOf(lane),
              .latest_us = sample.time_us.value_or(state->latest_us)};
    for (Cell& cell : state->values) {
      if (const auto* text = std::get_if<std::string>(&cell)) cell = Shortened(*text);
    }
  }
  NoteWhole(*state);
  return true;
}

void ChangeFilter::DoubtAll() {
  if (!std::exchange(any_is_certain_, false)) return;
  for (SeriesState& state : slots_) {
    if (std::exchange(state.is_certain, false)) NoteWhole(state);
  }
}

void ChangeFilter::NoteWhole(const SeriesState& state) {
  changes_.push_back({static_cast<std::uint32_t>(&state - slots_.data()), state.latest_us,
                      std::make_unique<SeriesState>(state)});
}

}  // namespace forebay::relay
