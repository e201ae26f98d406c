#include "storage/log/compression.h"

#include <zstd.h>

#include <memory>

namespace forebay::storage {
namespace {

// A table small enough for the processor's nearest cache makes level 1 quicker, at little cost in
// size.
ZSTD_CCtx* NewQuickCompressor() {
  ZSTD_CCtx* context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 11);
  ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);
  return context;
}

std::size_t CompressQuickly(std::string_view bytes, char* out, std::size_t room) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(
      NewQuickCompressor(), &ZSTD_freeCCtx);
  return ZSTD_compress2(context.get(), out, room, bytes.data(), bytes.size());
}

}  // namespace

void Compress(std::string_view bytes, Effort effort, Buffer& out) {
  out.Clear();
  const std::size_t room = ZSTD_compressBound(bytes.size());
  char* const to = out.Reserve(room);
  const std::size_t written =
      effort == Effort::kQuick
          ? CompressQuickly(bytes, to, room)
          : ZSTD_compress(to, room, bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  FOREBAY_CHECK(!ZSTD_isError(written));
  out.Resize(written);
}

Status Decompress(std::string_view frame, std::size_t max_bytes, Buffer& out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  &ZSTD_freeDCtx);
  out.Clear();
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > max_bytes) return Fail(Code::kDataLoss, "impossible block size");
  char* const to = out.Reserve(size);
  if (ZSTD_decompressDCtx(context.get(), to, size, frame.data(), frame.size()) != size) {
    return Fail(Code::kDataLoss, "the block does not decompress");
  }
  out.Resize(size);
  return Ok();
}

}  // namespace forebay::storage
