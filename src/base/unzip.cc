#include "base/unzip.h"

#define ZLIB_CONST
#include <absl/functional/function_ref.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <memory>

namespace forebay {
namespace {

// A larger result is first only measured, and then unzipped again into memory of its exact size.
constexpr std::size_t kUnmeasuredBytes = 1 << 20;
constexpr int kZstdWindowLog = 24;

using Chunk = std::array<char, 32 << 10>;
// Returns false to stop.
using OnChunk = absl::FunctionRef<bool(std::string_view)>;

int WindowBits(Compression compression, std::string_view zipped) {
  if (compression == Compression::kGzip) return 16 + MAX_WBITS;
  if (compression == Compression::kDeflateBlock) return -MAX_WBITS;
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(zipped[at]); };
  const bool has_header =
      zipped.size() >= 2 && (byte(0) & 0x8F) == Z_DEFLATED && (byte(0) << 8 | byte(1)) % 31 == 0;
  return has_header ? MAX_WBITS : -MAX_WBITS;
}

// These two return true if they came to a proper end.
bool Inflate(Compression compression, std::string_view zipped, OnChunk on_chunk) {
  z_stream stream{};
  FOREBAY_CHECK(inflateInit2(&stream, WindowBits(compression, zipped)) == Z_OK);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ends(&stream, &inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(zipped.data());
  stream.avail_in = static_cast<uInt>(zipped.size());
  Chunk chunk;
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int outcome = inflate(&stream, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END) return false;
    if (!on_chunk({chunk.data(), chunk.size() - stream.avail_out})) return false;
    if (outcome != Z_STREAM_END) continue;
    if (stream.avail_in <= (compression == Compression::kDeflateBlock ? 4 : 0)) return true;
    inflateReset(&stream);
  }
}

bool InflateZstd(std::string_view zipped, OnChunk on_chunk) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     &ZSTD_freeDCtx);
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, kZstdWindowLog);
  ZSTD_inBuffer in{zipped.data(), zipped.size(), 0};
  Chunk chunk;
  while (true) {
    ZSTD_outBuffer out{chunk.data(), chunk.size(), 0};
    const std::size_t left = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(left) != 0 || !on_chunk({chunk.data(), out.pos})) return false;
    if (in.pos == in.size && (left == 0 || out.pos < out.size)) return left == 0;
  }
}

}  // namespace

Result<std::string> Unzip(Compression compression, std::string_view zipped, std::size_t max_bytes) {
  FOREBAY_CHECK(compression != Compression::kNone);
  std::string out;
  std::size_t size = 0;
  const auto pass = [&](std::size_t keep) {
    size = 0;
    const auto take = [&](std::string_view chunk) {
      size += chunk.size();
      if (size <= keep) out += chunk;
      return size <= max_bytes;
    };
    return compression == Compression::kZstd ? InflateZstd(zipped, take)
                                             : Inflate(compression, zipped, take);
  };
  const bool whole = pass(kUnmeasuredBytes);
  if (size > max_bytes)
    return Fail(Code::kOutOfRange, "unzipped, the body is over {} bytes", max_bytes);
  if (!whole) {
    constexpr std::array kNames = {"", "gzip", "deflate", "zstd with a window of 16 MiB at most",
                                   "deflate"};
    return Fail(Code::kInvalidArgument, "the body is not whole, valid {}",
                kNames.at(static_cast<std::size_t>(compression)));
  }
  if (size > out.size()) {
    out.clear();
    out.reserve(size);
    pass(size);
  }
  return out;
}

}  // namespace forebay
