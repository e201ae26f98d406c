#include "storage/log/block.h"

#include <algorithm>

#include "schemas/log_generated.h"
#include "storage/log/checksum.h"

namespace forebay::storage {
namespace {

constexpr std::size_t kFramingBytes = 128;

Extent Load(const disk::Extent& extent) {
  return {extent.after(), extent.last(), extent.events(), extent.received_at_us()};
}

// FlatBuffers' verifier does not check that the items of a vector are aligned.
bool HasAlignedItems(const flatbuffers::Vector<std::int64_t>* numbers, std::uint32_t count) {
  return numbers != nullptr && numbers->size() == count &&
         (count == 0 || reinterpret_cast<std::uintptr_t>(numbers->data()) % 8 == 0);
}

}  // namespace

void BlockBuilder::Add(Sequence sequence, std::string_view event) {
  FOREBAY_CHECK(data_.size() + event.size() <= kMaxBlockBytes);
  PassThrough(sequence);
  data_.Append(event);
  sequences_.push_back(sequence);
  ends_.push_back(static_cast<std::uint32_t>(data_.size()));
}

void BlockBuilder::Add(const Event& event) {
  Add(event.sequence, event.bytes);
  times_.push_back(event.received_at_us);
  if (event.remainder.empty()) return;
  remainders_.resize(events());
  remainders_.back() = event.remainder;
}

void BlockBuilder::PassThrough(Sequence sequence) {
  FOREBAY_CHECK(sequence > last_ && sequence <= kLastPossible);
  last_ = sequence;
}

std::string_view BlockBuilder::last_event() const {
  FOREBAY_CHECK(!ends_.empty());
  return data_.view().substr(ends_.size() > 1 ? ends_[ends_.size() - 2] : 0);
}

SealedBlock BlockBuilder::Seal(std::int64_t received_at_us) {
  FOREBAY_CHECK(times_.empty());
  return Finish(received_at_us, Effort::kQuick);
}

SealedBlock BlockBuilder::SealCopies(Effort effort) {
  FOREBAY_CHECK(!times_.empty() && times_.size() == events());
  const std::int64_t first = times_.front();
  if (std::ranges::count(times_, first) == std::ssize(times_)) times_.clear();
  return Finish(first, effort);
}

// Each copy of the events is freed as soon as the next exists, since one event can be 32 MiB.
SealedBlock BlockBuilder::Finish(std::int64_t received_at_us, Effort effort) {
  FOREBAY_CHECK(!empty());
  const Extent extent{after_, last_, static_cast<std::int64_t>(events()), received_at_us};
  const std::int64_t last_time = times_.empty() ? 0 : times_.back();
  const auto event_bytes = static_cast<std::int64_t>(bytes());
  const auto encoding =
      times_.empty() ? disk::Encoding::ZstdEvents : disk::Encoding::ZstdEventsWithTimes;
  thread_local Buffer frame;
  {
    flatbuffers::FlatBufferBuilder content(bytes() + events() * 20 + kFramingBytes);
    const auto data = CreateBytes(content, data_.view());
    data_.Clear();
    const auto ends = content.CreateVector(ends_);
    const auto sequences = content.CreateVector(sequences_);
    const auto times = times_.empty() ? 0 : content.CreateVector(times_);
    const auto remainders = remainders_.empty() ? 0 : content.CreateVectorOfStrings(remainders_);
    content.Finish(disk::CreateEvents(content, sequences, ends, data, times, remainders));
    Compress(BytesOf(content), effort, frame);
  }
  after_ = last_;
  sequences_.clear();
  ends_.clear();
  remainders_.clear();
  times_.clear();

  flatbuffers::FlatBufferBuilder builder(frame.size() + kFramingBytes);
  const auto data = CreateBytes(builder, frame.view());
  frame.Clear();
  const disk::Extent stored(extent.after, extent.last, extent.events, extent.received_at_us);
  builder.ForceDefaults(true);
  return {extent, FinishChecked(builder, disk::CreateBlock(builder, &stored, encoding, data)),
          last_time, event_bytes};
}

void Block::Close() {
  extent_ = {};
  has_times_ = false;
  events_.clear();
  content_.Clear();
}

Status Block::Open(std::string_view stored) {
  Close();
  ASSIGN_OR_RETURN(const auto* block, OpenChecked<disk::Block>(stored));
  const bool has_times = block->encoding() == disk::Encoding::ZstdEventsWithTimes;
  if (!has_times && block->encoding() != disk::Encoding::ZstdEvents) {
    return Fail(Code::kUnimplemented, "the block was written by a newer version of Forebay");
  }
  RETURN_IF_ERROR(Decompress(View(block->data()), 2 * kMaxBlockBytes, content_));
  ASSIGN_OR_RETURN(const auto* events, OpenTable<disk::Events>(content_.view()));

  const Extent extent = Load(*block->extent());
  const std::string_view data = View(events->data());
  const std::uint32_t count = events->ends()->size();
  bool sound = extent.after >= kBeforeFirst && extent.after < extent.last &&
               extent.last <= kLastPossible && data.size() <= kMaxBlockBytes &&
               extent.events == count && HasAlignedItems(events->sequences(), count) &&
               (!has_times || (count > 0 && HasAlignedItems(events->received_at_us(), count)));
  Sequence previous = extent.after;
  std::uint32_t begin = 0;
  for (std::uint32_t i = 0; sound && i < count; ++i) {
    const Sequence sequence = events->sequences()->Get(i);
    const std::uint32_t end = events->ends()->Get(i);
    sound = sequence > previous && sequence <= extent.last && end >= begin && end <= data.size();
    if (!sound) break;
    events_.push_back({sequence, data.substr(begin, end - begin),
                       has_times ? events->received_at_us()->Get(i) : extent.received_at_us});
    if (const auto* remainders = events->remainders();
        remainders != nullptr && i < remainders->size())
      events_.back().remainder = {remainders->Get(i)->c_str(), remainders->Get(i)->size()};
    previous = sequence;
    begin = end;
  }
  if (!sound) {
    Close();
    return Fail(Code::kDataLoss, "the block contradicts itself");
  }
  extent_ = extent;
  stored_bytes_ = std::ssize(stored);
  has_times_ = has_times;
  return Ok();
}

Status Block::Open(const SealedBlock& sealed) {
  Close();
  if (sealed.bytes.empty()) return Fail(Code::kDataLoss, "the block is missing");
  RETURN_IF_ERROR(Open(sealed.bytes));
  if (extent_ == sealed.extent) return Ok();
  Close();
  return Fail(Code::kDataLoss, "the block is not the one indexed");
}

void Block::ShiftTimes(const TimeShifts& times) {
  if (!times.ShiftsAnyOf({extent_.after + 1, extent_.last})) return;
  for (Event& event : events_) event.received_at_us += times.ShiftOf(event.sequence);
}

SealedBlock Block::Slice(Sequence after, Sequence through) const {
  through = std::min(through, extent_.last);
  BlockBuilder builder(std::max(after, extent_.after));
  for (const Event& event : After(after)) {
    if (event.sequence > through) break;
    builder.Add(event);
  }
  if (builder.last() < through) builder.PassThrough(through);
  return builder.events() == 0 ? builder.Seal(extent_.received_at_us) : builder.SealCopies();
}

std::span<const Event> Block::After(Sequence sequence) const {
  return {std::ranges::upper_bound(events_, sequence, {}, &Event::sequence), events_.end()};
}

std::optional<Extent> ExtentOf(std::string_view stored) {
  const auto block = OpenChecked<disk::Block>(stored);
  return block.ok() ? std::optional(Load(*(*block)->extent())) : std::nullopt;
}

}  // namespace forebay::storage
