#include "sources/modbus/event.h"

#include <algorithm>

#include "base/text.h"
#include "sources/modbus/value.h"
#include "sources/tags/tag_rows.h"

namespace forebay::modbus {
namespace {

constexpr int kEventVersion = 1;
constexpr std::int64_t kOldestAgeMs = std::int64_t{1} << 40;

std::int64_t TakeBetween(ByteReader& in, std::int64_t least, std::int64_t most) {
  const std::int64_t number = in.Signed();
  if (number >= least && number <= most) return number;
  in.Fail();
  return least;
}

}  // namespace

std::string EncodeRound(std::string_view run_id, const std::vector<Outcome>& round, Instant now) {
  std::string event = tags::BeginEvent(run_id);
  std::map<std::string, std::int64_t> indexes;  // of meanings
  std::string meaning;
  std::string meanings;
  std::string names;
  std::string places;
  std::string bytes;
  int end = 0;
  PutSigned(kEventVersion, event);
  PutNumber(round.size(), event);
  for (const Outcome& outcome : round) {
    PutSigned(outcome.span.unit, event);
    PutSigned(static_cast<int>(outcome.span.table), event);
    PutSigned(static_cast<int>(outcome.fault), event);
    PutSigned(Micros(now - outcome.at) / 1000, event);
    PutNumber(outcome.tags.size(), event);
    for (const Tag& tag : outcome.tags) {
      meaning.clear();
      Put(tag.meaning, meaning);
      const auto [index, is_new] = indexes.try_emplace(meaning, std::ssize(indexes));
      if (is_new) meanings += meaning;
      PutText(tag.name, names);
      PutSigned(tag.span.address - std::exchange(end, tag.span.end()), places);
      PutSigned(tag.span.count, places);
      PutSigned(index->second, places);
      if (outcome.fault == Fault::kNone) AppendBytesOf(tag.span, outcome.span, outcome.data, bytes);
    }
  }
  PutNumber(indexes.size(), event);
  return event + meanings + names + places + bytes;
}

RoundDecoder::RoundDecoder(const config::FormatOptions& options) {
  for (const Tag& tag : TagsOf(options)) configured_.emplace(tag.name, tag);
}

Status RoundDecoder::Open(std::string_view payload, std::int64_t received_at_us) {
  entries_.clear();
  meanings_.clear();
  ByteReader in(payload);
  if (in.Signed() != kEventVersion) in.Fail();
  TakeRequests(in, received_at_us);
  for (std::size_t count = in.Count(); count > 0 && in.ok(); --count)
    meanings_.push_back(TakeMeaning(in));
  TakeTags(in);
  if (in.ok() && in.rest().empty()) return Ok();
  entries_.clear();
  return Invalid("the stored event is malformed");
}

void RoundDecoder::TakeRequests(ByteReader& in, std::int64_t received_at_us) {
  for (std::size_t count = in.Count(); count > 0 && in.ok(); --count) {
    Entry entry;
    entry.span.unit = static_cast<int>(TakeBetween(in, 0, 255));
    entry.span.table = static_cast<Table>(TakeBetween(in, 1, 4));
    entry.fault = static_cast<Fault>(TakeBetween(in, 0, static_cast<int>(Fault::kNotProvenFresh)));
    entry.measured_at_us = received_at_us - 1000 * TakeBetween(in, 0, kOldestAgeMs);
    const std::size_t total = entries_.size() + in.Count();
    // Each tag takes at least four of the bytes that are left.
    if (total > in.rest().size() / 4) return in.Fail();
    entries_.resize(total, entry);
  }
}

void RoundDecoder::TakeTags(ByteReader& in) {
  for (Entry& entry : entries_) entry.name = in.Text();
  int end = 0;
  for (Entry& entry : entries_) {
    entry.span.address = end + static_cast<int>(TakeBetween(in, -end, kAddresses - 1 - end));
    entry.span.count = static_cast<int>(TakeBetween(in, 1, kMostRegisters));
    entry.meaning = static_cast<std::size_t>(TakeBetween(in, 0, std::ssize(meanings_) - 1));
    if (!in.ok()) return;
    CheckStoredTag(entry.span, meanings_[entry.meaning], in);
    end = entry.span.end();
  }
  for (Entry& entry : entries_) {
    if (entry.fault == Fault::kNone)
      entry.bytes = in.Bytes(static_cast<std::uint64_t>(entry.span.bytes()));
  }
}

Result<tags::Reading> RoundDecoder::Get(std::size_t index) {
  const Entry& entry = entries_.at(index);
  const auto found = configured_.find(entry.name);
  if (found == configured_.end() && !IsUtf8(entry.name))
    return Invalid("the stored name of a tag is malformed");
  tags::Reading reading{.tag = entry.name, .measured_at_us = entry.measured_at_us};
  if (entry.fault != Fault::kNone) {
    text_ = Describe(entry.fault);
    reading.quality = tags::Quality::kBad;
    reading.status = text_;
    return reading;
  }
  const bool is_configured = found != configured_.end() && found->second.span == entry.span;
  Interpret(is_configured ? found->second.meaning : meanings_[entry.meaning], entry.bytes, text_,
            reading);
  return reading;
}

}  // namespace forebay::modbus
