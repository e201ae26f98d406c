// A stored event is one round of polls: the bytes as the devices sent them, with all that is needed
// to decode them. Like things are stored together, so that they compress well:
//
//   version, 1
//   the number of requests; for each its unit, table, fault, age in ms, and number of tags
//   the number of meanings, and each of them
//   for each tag: its name
//   for each tag: its address less the end of the tag before, its count, and its meaning's index
//   for each tag of a request that has no fault: its bytes
//
// An age counts back from when the event was received, so it stays right if that time is corrected.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "sources/modbus/scanner.h"
#include "sources/tags/reading.h"

namespace forebay::modbus {

// The event must be offered to the log at `now`.
std::string EncodeRound(std::string_view run_id, const std::vector<Outcome>& round, Instant now);

// Where the config has a tag of the same name at the same place, it says what the bytes mean. So a
// corrected type, order or scale applies to the backlog too.
class RoundDecoder final : public tags::Decoder {
 public:
  explicit RoundDecoder(const config::FormatOptions& options);

  Status Open(std::string_view payload, std::int64_t received_at_us) override;
  std::size_t size() const override { return entries_.size(); }
  Result<tags::Reading> Get(std::size_t index) override;

 private:
  struct Entry {
    Span span;
    Fault fault = Fault::kNone;
    std::int64_t measured_at_us = 0;
    std::string_view name;
    std::size_t meaning = 0;
    std::string_view bytes;
  };

  void TakeRequests(ByteReader& in, std::int64_t received_at_us);
  void TakeTags(ByteReader& in);

  std::map<std::string, Tag, std::less<>> configured_;
  std::vector<Meaning> meanings_;
  std::vector<Entry> entries_;
  std::string text_;
};

}  // namespace forebay::modbus
