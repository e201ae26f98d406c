#include "relay/delivery/series_store.h"

#include <array>

#include "storage/log/compression.h"

namespace forebay::relay {
namespace {

constexpr std::size_t kSlotsInAMemo = 2048;
constexpr std::size_t kMostBytesInAMemo = 256 << 20;
// About what a memo takes besides its value.
constexpr std::size_t kMemoOverheadBytes = 64;
constexpr std::size_t kShortestJournalToRewrite = 16 << 10;

// Each number is stored as its difference from the same number of the slot before, which is often
// nearly the same. A difference may wrap around.
class Differences {
 public:
  enum Field : std::uint8_t {
    kSlot,
    kLatest,
    kTime,
    kArrived,
    kLateSince,
    kSequence,
    kRecord,
    kLane,
    kPartition,
    kFields
  };

  template <typename Number>
  void Put(Field field, Number number, std::string& out) {
    const auto bits = static_cast<std::uint64_t>(number);
    PutSigned(static_cast<std::int64_t>(bits - std::exchange(before_.at(field), bits)), out);
  }
  template <typename Number>
  void Take(Field field, ByteReader& in, Number& number) {
    number = static_cast<Number>(before_.at(field) += static_cast<std::uint64_t>(in.Signed()));
  }

 private:
  std::array<std::uint64_t, kFields> before_{};
};

// Calls `visit` with each of the numbers that a whole state has besides its latest time.
template <typename State, typename Visit>
void ForEachNumber(State& state, const Visit& visit) {
  visit(Differences::kTime, state.time_us);
  visit(Differences::kArrived, state.arrived_us);
  visit(Differences::kLateSince, state.late_since_us);
  visit(Differences::kSequence, state.id.sequence);
  visit(Differences::kRecord, state.id.record);
  visit(Differences::kLane, state.lane);
  visit(Differences::kPartition, state.partition);
}

}  // namespace

Status SeriesStore::Load() {
  std::map<std::uint64_t, std::string> memos;
  RETURN_IF_ERROR(memos_.Load(
      [&](std::uint64_t number, const ByteReader& value) { memos[number] = value.rest(); }));
  bool is_whole = true;
  for (const auto& [number, memo] : memos) {
    is_whole &= Decode(memo) && (journal_.empty() || number == next_number_);
    journal_.push_back(number);
    next_number_ = number + 1;
    journal_bytes_ += kMemoOverheadBytes + memo.size();
  }
  unstored_.resize(slots_.size());
  if (!is_whole) DoubtAll();
  return Ok();
}

bool SeriesStore::Decode(std::string_view memo) {
  Buffer plain;
  if (!storage::Decompress(memo, kMostBytesInAMemo, plain).ok()) return false;
  ByteReader in(plain.view());
  for (std::size_t lanes = in.Count(); lanes > 0; --lanes) {
    const storage::LaneId lane = in.Number();
    judged_[lane] = in.Signed();
  }
  SeriesState past_the_limit;
  for (Differences differences; !in.rest().empty() && in.ok();) {
    std::size_t slot = 0;
    differences.Take(Differences::kSlot, in, slot);
    if (slot < max_series_ && slot >= slots_.size()) slots_.resize(slot + 1);
    // It would be out of date if the limit were raised again.
    must_rewrite_ |= slot >= max_series_;
    SeriesState& state = slot < max_series_ ? slots_[slot] : past_the_limit;
    differences.Take(Differences::kLatest, in, state.latest_us);
    if (in.Number() == 0) continue;
    ForEachNumber(state, [&](auto field, auto& number) { differences.Take(field, in, number); });
    state.is_certain = in.Number() != 0;
    state.series = in.Text();
    state.quality = in.Text();
    state.values.resize(in.Count());
    for (Cell& cell : state.values) cell = TakeCell(in);
  }
  return in.ok();
}

void SeriesStore::Encode(std::span<const std::uint32_t> slots,
                         const std::map<storage::LaneId, storage::Sequence>& judged,
                         StateChanges& changes) {
  std::string out;
  PutNumber(judged.size(), out);
  for (const auto& [lane, through] : judged) {
    PutNumber(lane, out);
    PutSigned(through, out);
  }
  Differences differences;
  for (const std::uint32_t slot : slots) {
    const SeriesState& state = slots_[slot];
    const bool whole = std::exchange(unstored_[slot], Unstored::kNothing) == Unstored::kWhole;
    differences.Put(Differences::kSlot, slot, out);
    differences.Put(Differences::kLatest, state.latest_us, out);
    PutNumber(whole ? 1 : 0, out);
    if (!whole) continue;
    ForEachNumber(state, [&](auto field, auto number) { differences.Put(field, number, out); });
    PutNumber(state.is_certain ? 1 : 0, out);
    PutText(state.series, out);
    PutText(state.quality, out);
    PutNumber(state.values.size(), out);
    for (const Cell& cell : state.values) PutCell(cell, out);
  }
  Buffer memo;
  storage::Compress(out, storage::Effort::kQuick, memo);
  journal_bytes_ += kMemoOverheadBytes + memo.size();
  changes.push_back(memos_.Put(journal_.emplace_back(next_number_++), memo.view()));
}

void SeriesStore::Note(std::uint32_t slot, Unstored what) {
  if (unstored_[slot] == Unstored::kNothing) unstored_slots_.push_back(slot);
  unstored_[slot] = std::max(unstored_[slot], what);
}

void SeriesStore::Apply(std::span<SeriesChange> changes) {
  for (auto& [slot, latest_us, whole] : changes) {
    if (slot >= slots_.size()) slots_.resize(slot + 1);
    unstored_.resize(slots_.size());
    if (whole) slots_[slot] = std::move(*whole);
    if (std::exchange(slots_[slot].latest_us, latest_us) != latest_us || whole)
      Note(slot, whole ? Unstored::kWhole : Unstored::kLatestTime);
  }
}

void SeriesStore::DoubtAll() {
  for (std::uint32_t slot = 0; slot < slots_.size(); ++slot) {
    if (std::exchange(slots_[slot].is_certain, false)) Note(slot, Unstored::kWhole);
  }
}

StateChanges SeriesStore::TakeUnstored(storage::LaneId lane) {
  StateChanges changes;
  std::map<storage::LaneId, storage::Sequence> judged;
  if (judged_.contains(lane)) judged[lane] = judged_[lane];
  const bool rewrites =
      std::exchange(must_rewrite_, false) ||
      journal_bytes_ > std::max(kShortestJournalToRewrite, 4 * bytes_when_rewritten_);
  if (rewrites) {
    for (const std::uint64_t number : std::exchange(journal_, {}))
      changes.push_back(memos_.Delete(number));
    journal_bytes_ = 0;
    judged = judged_;
    for (std::uint32_t slot = 0; slot < slots_.size(); ++slot) Note(slot, Unstored::kWhole);
  }
  const std::vector<std::uint32_t> slots = std::exchange(unstored_slots_, {});
  for (std::size_t first = 0; first == 0 || first < slots.size(); first += kSlotsInAMemo) {
    Encode(std::span(slots).subspan(first, std::min(kSlotsInAMemo, slots.size() - first)),
           std::exchange(judged, {}), changes);
  }
  if (rewrites) bytes_when_rewritten_ = journal_bytes_;
  return changes;
}

}  // namespace forebay::relay
