#include "rows/write/record_batch.h"

#include "base/length_prefix.h"
#include "base/text.h"
#include "config/config.h"

namespace forebay::rows {
namespace {

class RecordBatch final : public relay::BatchWriter {
 public:
  RecordBatch(WriteRecord write, std::int64_t expected_bytes)
      : write_(std::move(write)), expected_bytes_(expected_bytes) {}

  Status Add(std::int64_t record) override {
    // Room for the whole batch at once, so that rows are never moved.
    if (bytes_.size() == 0) bytes_.Reserve(expected_bytes_ + expected_bytes_ / 8);
    last_row_at_ = bytes_.size();
    bytes_.Append('\x0A');
    const std::size_t prefix = BeginLengthPrefix(bytes_);
    Status status = write_(record, bytes_);
    if (status.ok()) EndLengthPrefix(bytes_, prefix);
    status.Update(CheckRowSize(static_cast<std::int64_t>(bytes_.size() - last_row_at_)));
    ++rows_;
    if (!status.ok()) RemoveLast();
    return status;
  }

  void RemoveLast() override {
    bytes_.Resize(last_row_at_);
    if (--rows_ == 0) bytes_.Clear();
  }

  std::int64_t rows() const override { return rows_; }
  std::int64_t bytes() const override { return static_cast<std::int64_t>(bytes_.size()); }
  Buffer Finish() override { return std::move(bytes_); }

 private:
  const WriteRecord write_;
  const std::int64_t expected_bytes_;
  Buffer bytes_;
  std::size_t last_row_at_ = 0;
  std::int64_t rows_ = 0;
};

}  // namespace

std::unique_ptr<relay::BatchWriter> MakeRecordBatch(WriteRecord write,
                                                    std::int64_t expected_bytes) {
  return std::make_unique<RecordBatch>(std::move(write), expected_bytes);
}

Status CheckRowSize(std::int64_t bytes) {
  if (bytes <= config::kMaxRequestBytes) return Ok();
  return Fail(Code::kOutOfRange, "its row is {}, more than the {} bytes that Zerobus takes",
              FormatBytes(bytes), config::kMaxRequestBytes);
}

}  // namespace forebay::rows
