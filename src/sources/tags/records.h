#pragma once

#include <array>
#include <memory>
#include <string>

#include "formats/reader.h"
#include "sources/tags/reading.h"

namespace forebay::tags {

// Gives each reading of an event as a record whose fields are the columns of tag rows.
class Records final : public formats::Reader {
 public:
  // A field that no column takes would be reported, so server_time is there only if it is wanted.
  Records(std::unique_ptr<Decoder> decoder, bool wants_server_time);

  // For the next Read.
  void SetReceivedTime(std::int64_t unix_us) { received_at_us_ = unix_us; }

  Status Read(std::string_view body, const formats::Hints& hints) override;
  std::size_t size() const override { return decoder_->size(); }
  Result<const formats::Value*> Get(std::size_t document) override;
  std::size_t values() const override { return 0; }
  std::size_t bytes() const override { return size() * sizeof(Reading); }

 private:
  // Readings of one event mostly share their second, whose text is costly to make.
  class TimeText {
   public:
    std::string_view Of(std::int64_t unix_us);

   private:
    std::int64_t second_ = 0;
    std::string text_;
  };

  // Where each column is in a record, after the object that holds them.
  enum Member : std::uint8_t {
    kTag = 1,
    kMeasuredAt,
    kQuality,
    kStatus,
    kIsHistorical,
    kLongValue,
    kDoubleValue,
    kBooleanValue,
    kStringValue,
    kServerTime,
  };

  void Set(Member member, formats::Value::Kind kind, std::string_view text);
  void SetValue(const TagValue& value);

  const std::unique_ptr<Decoder> decoder_;
  std::int64_t received_at_us_ = 0;
  std::array<formats::Value, 1 + kServerTime> record_;
  TimeText measured_at_;
  TimeText server_time_;
  Buffer number_;
};

}  // namespace forebay::tags
