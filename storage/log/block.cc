#include "storage/log/block.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

#include "schemas/log_generated.h"
#include "storage/log/checksum.h"

namespace forebay::storage {
namespace {

// One huge event must not leave a huge buffer behind.
constexpr std::size_t kMaxKeptBytes = std::size_t{1} << 20;
constexpr std::size_t kFramingBytes = 128;

// A table small enough for the processor's nearest cache makes level 1 quicker, at little cost in
// size.
ZSTD_CCtx* NewCompressor() {
  ZSTD_CCtx* context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 11);
  ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);
  return context;
}

// Valid until this thread's next call.
std::string_view Compress(const std::uint8_t* data, std::size_t size) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(NewCompressor(),
                                                                                  &ZSTD_freeCCtx);
  thread_local std::vector<char> out;
  const std::size_t most = ZSTD_compressBound(size);
  if (out.size() < most || (out.size() > kMaxKeptBytes && most <= kMaxKeptBytes))
    out = std::vector<char>(most + most / 8);
  const std::size_t written = ZSTD_compress2(context.get(), out.data(), out.size(), data, size);
  FOREBAY_CHECK(!ZSTD_isError(written));
  return {out.data(), written};
}

Status Decompress(std::string_view frame, std::vector<char>& out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  &ZSTD_freeDCtx);
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > 2 * kMaxBlockBytes) return Fail(Code::kDataLoss, "impossible block size");
  if (out.capacity() > kMaxKeptBytes && size <= kMaxKeptBytes) out = std::vector<char>();
  out.resize(size);
  if (ZSTD_decompressDCtx(context.get(), out.data(), size, frame.data(), frame.size()) != size) {
    return Fail(Code::kDataLoss, "the block does not decompress");
  }
  return Ok();
}

}  // namespace

void BlockBuilder::Add(Sequence sequence, std::string_view event) {
  FOREBAY_CHECK(data_.size() + event.size() <= kMaxBlockBytes);
  PassThrough(sequence);
  data_.append(event);
  sequences_.push_back(sequence);
  ends_.push_back(static_cast<std::uint32_t>(data_.size()));
}

void BlockBuilder::PassThrough(Sequence sequence) {
  FOREBAY_CHECK(sequence > last_ && sequence <= kLastPossible);
  last_ = sequence;
}

SealedBlock BlockBuilder::Seal(std::int64_t received_at_us) {
  FOREBAY_CHECK(!empty());
  const Extent extent{after_, last_, static_cast<std::int64_t>(events()), received_at_us};
  flatbuffers::FlatBufferBuilder builder(bytes() + events() * 12 + kFramingBytes);
  const auto data = CreateBytes(builder, data_);
  const auto ends = builder.CreateVector(ends_);
  builder.Finish(disk::CreateEvents(builder, builder.CreateVector(sequences_), ends, data));

  after_ = last_;
  sequences_.clear();
  ends_.clear();
  data_.clear();
  if (data_.capacity() > kMaxKeptBytes) data_.shrink_to_fit();

  const std::string_view frame = Compress(builder.GetBufferPointer(), builder.GetSize());
  builder.Clear();
  const disk::Extent stored(extent.after, extent.last, extent.events, extent.received_at_us);
  builder.ForceDefaults(true);
  return {extent,
          FinishChecked(builder, disk::CreateBlock(builder, &stored, disk::Encoding::ZstdEvents,
                                                   CreateBytes(builder, frame)))};
}

Status Block::Open(std::string_view stored) {
  extent_ = {};
  events_.clear();
  ASSIGN_OR_RETURN(const auto* block, OpenChecked<disk::Block>(stored));
  if (block->encoding() != disk::Encoding::ZstdEvents) {
    return Fail(Code::kUnimplemented, "the block was written by a newer version of Forebay");
  }
  RETURN_IF_ERROR(Decompress(View(block->data()), content_));
  ASSIGN_OR_RETURN(const auto* events, OpenTable<disk::Events>({content_.data(), content_.size()}));

  const disk::Extent& extent = *block->extent();
  const std::string_view data = View(events->data());
  const std::uint32_t count = events->sequences()->size();
  bool sound =
      extent.after() >= kBeforeFirst && extent.after() < extent.last() &&
      extent.last() <= kLastPossible && data.size() <= kMaxBlockBytes &&
      events->ends()->size() == count && extent.events() == count &&
      (count == 0 || reinterpret_cast<std::uintptr_t>(events->sequences()->data()) % 8 == 0);
  Sequence previous = extent.after();
  std::uint32_t begin = 0;
  for (std::uint32_t i = 0; sound && i < count; ++i) {
    const Sequence sequence = events->sequences()->Get(i);
    const std::uint32_t end = events->ends()->Get(i);
    sound = sequence > previous && sequence <= extent.last() && end >= begin && end <= data.size();
    if (sound) events_.push_back({sequence, data.substr(begin, end - begin)});
    previous = sequence;
    begin = end;
  }
  if (!sound) {
    events_.clear();
    return Fail(Code::kDataLoss, "the block contradicts itself");
  }
  extent_ = {extent.after(), extent.last(), extent.events(), extent.received_at_us()};
  return Ok();
}

Status Block::Open(const SealedBlock& sealed) {
  if (sealed.bytes.empty()) return Fail(Code::kDataLoss, "the block is missing");
  RETURN_IF_ERROR(Open(sealed.bytes));
  return extent_ == sealed.extent ? Ok()
                                  : Fail(Code::kDataLoss, "the block is not the one indexed");
}

SealedBlock Block::Slice(Sequence after, Sequence through) const {
  through = std::min(through, extent_.last);
  BlockBuilder builder(std::max(after, extent_.after));
  for (const Event& event : After(after)) {
    if (event.sequence <= through) builder.Add(event.sequence, event.bytes);
  }
  if (builder.last() < through) builder.PassThrough(through);
  return builder.Seal(extent_.received_at_us);
}

std::span<const Event> Block::After(Sequence sequence) const {
  return {std::ranges::upper_bound(events_, sequence, {}, &Event::sequence), events_.end()};
}

}  // namespace forebay::storage
