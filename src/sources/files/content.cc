#include "sources/files/content.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <span>

namespace forebay::files {
namespace {

class PlainContent final : public Content {
 public:
  explicit PlainContent(std::unique_ptr<File> file) : Content(std::move(file)) {}

  Result<std::string_view> Read(std::int64_t offset, std::size_t count) override {
    ASSIGN_OR_RETURN(bytes_, file().Read(offset, count));
    return bytes_;
  }
  bool zipped() const override { return false; }
  void Rest() override { std::string().swap(bytes_); }

 private:
  std::string bytes_;
};

class Unzipper {
 public:
  enum class Outcome { kAmidStream, kAtEndOfStream, kDamaged };

  virtual ~Unzipper() = default;
  // Takes what it has used off the front of both. Another stream may follow the end of one.
  virtual Outcome Unzip(std::string_view& in, std::span<char>& out) = 0;
};

class GzipUnzipper final : public Unzipper {
 public:
  GzipUnzipper() { FOREBAY_CHECK(inflateInit2(&stream_, 16 + MAX_WBITS) == Z_OK); }
  GzipUnzipper(const GzipUnzipper&) = delete;
  ~GzipUnzipper() override { inflateEnd(&stream_); }

  Outcome Unzip(std::string_view& in, std::span<char>& out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int outcome = inflate(&stream_, Z_NO_FLUSH);
    in.remove_prefix(in.size() - stream_.avail_in);
    out = out.last(stream_.avail_out);
    if (outcome == Z_OK || outcome == Z_BUF_ERROR) return Outcome::kAmidStream;
    if (outcome != Z_STREAM_END) return Outcome::kDamaged;
    inflateReset(&stream_);
    return Outcome::kAtEndOfStream;
  }

 private:
  z_stream stream_{};
};

class ZstdUnzipper final : public Unzipper {
 public:
  ZstdUnzipper() { ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 24); }

  Outcome Unzip(std::string_view& in, std::span<char>& out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t left = ZSTD_decompressStream(context_.get(), &to, &from);
    in.remove_prefix(from.pos);
    out = out.subspan(to.pos);
    if (ZSTD_isError(left) != 0) return Outcome::kDamaged;
    return left == 0 ? Outcome::kAtEndOfStream : Outcome::kAmidStream;
  }

 private:
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(),
                                                                      &ZSTD_freeDCtx};
};

template <typename Kind>
class ZippedContent final : public Content {
 public:
  explicit ZippedContent(std::unique_ptr<File> file) : Content(std::move(file)) {}

  Result<std::string_view> Read(std::int64_t offset, std::size_t count) override {
    if (!pass_ || offset < pass_->held_from) pass_.emplace();
    while (true) {
      const auto behind = std::min(offset - pass_->held_from, std::ssize(pass_->held));
      pass_->held.erase(0, behind);
      pass_->held_from += behind;
      if (pass_->held.size() >= count || pass_->at_end)
        return std::string_view(pass_->held).substr(0, count);
      if (Status unzipped = UnzipMore(); !unzipped.ok()) {
        pass_.reset();
        return unzipped;
      }
    }
  }
  bool zipped() const override { return true; }

 private:
  static constexpr std::size_t kStep = 64 << 10;

  // One reading from the start.
  struct Pass {
    Kind unzipper;
    std::string zipped;
    std::string_view unused;  // of `zipped`
    std::int64_t zipped_read = 0;
    std::string held;
    std::int64_t held_from = 0;
    bool between_streams = false;
    bool at_end = false;
  };

  Status UnzipMore() {
    Pass& pass = *pass_;
    if (pass.unused.empty()) {
      ASSIGN_OR_RETURN(pass.zipped, file().Read(pass.zipped_read, kStep));
      pass.zipped_read += std::ssize(pass.zipped);
      pass.unused = pass.zipped;
    }
    const bool file_ended = pass.unused.empty();
    pass.at_end = file_ended && pass.between_streams;
    if (pass.at_end) return Ok();
    pass.held.resize(pass.held.size() + kStep);
    std::span<char> room = std::span(pass.held).last(kStep);
    const Unzipper::Outcome outcome = pass.unzipper.Unzip(pass.unused, room);
    pass.held.resize(pass.held.size() - room.size());
    pass.between_streams = outcome == Unzipper::Outcome::kAtEndOfStream;
    if (outcome == Unzipper::Outcome::kDamaged ||
        (file_ended && !pass.between_streams && room.size() == kStep))
      return Fail(Code::kDataLoss,
                  "it is zipped, and is damaged or cut short; copy it again, or remove it");
    return Ok();
  }

  std::optional<Pass> pass_;
};

}  // namespace

Result<std::unique_ptr<Content>> Content::Open(std::unique_ptr<File> file) {
  ASSIGN_OR_RETURN(const std::string start, file->Read(0, 4));
  if (start.starts_with("\x1F\x8B\x08"))
    return std::make_unique<ZippedContent<GzipUnzipper>>(std::move(file));
  if (start == "\x28\xB5\x2F\xFD")
    return std::make_unique<ZippedContent<ZstdUnzipper>>(std::move(file));
  return std::make_unique<PlainContent>(std::move(file));
}

}  // namespace forebay::files
