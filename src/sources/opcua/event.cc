#include "sources/opcua/event.h"

#include <algorithm>

#include "base/text.h"
#include "formats/reader.h"

namespace forebay::opcua {
namespace {

constexpr std::uint64_t kEventLayout = 1;
constexpr std::uint64_t kHasSourceTime = 1;
constexpr std::uint64_t kHasServerTime = 2;
constexpr int kHeadFlags = 2;  // bits
constexpr std::size_t kMostNameBytes = 16 << 20;

void PutDefinitions(const Definitions& definitions, std::set<NodeId> wanted, std::string& out) {
  PutNumber(definitions.namespaces.size(), out);
  for (const std::string& uri : definitions.namespaces) PutText(uri, out);
  std::erase_if(wanted, [&](const NodeId& id) { return !definitions.structures.contains(id); });
  PutNumber(wanted.size(), out);
  for (const NodeId& id : wanted) {
    const Structure& structure = definitions.structures.at(id);
    PutNode(id, out);
    PutNumber(static_cast<std::uint64_t>(structure.form), out);
    PutNumber(structure.fields.size(), out);
    for (const Structure::Field& field : structure.fields) {
      PutText(field.name, out);
      PutNumber(static_cast<std::uint64_t>(field.type), out);
      if (field.type == BuiltIn::kNone) PutNode(field.structure, out);
      PutNumber(field.dimensions, out);
      PutNumber(field.optional ? 1 : 0, out);
    }
  }
}

Definitions TakeDefinitions(ByteReader& in) {
  Definitions definitions;
  for (std::size_t left = in.Count(); left > 0 && in.ok(); --left)
    definitions.namespaces.emplace_back(in.Text());
  for (std::size_t left = in.Count(); left > 0 && in.ok(); --left) {
    Structure& structure = definitions.structures[TakeNode(in)];
    structure.form = static_cast<Structure::Form>(in.Number());
    for (std::size_t fields = in.Count(); fields > 0 && in.ok(); --fields) {
      Structure::Field& field = structure.fields.emplace_back();
      field.name = in.Text();
      field.type = static_cast<BuiltIn>(in.Number());
      if (field.type == BuiltIn::kNone) field.structure = TakeNode(in);
      field.dimensions = static_cast<std::uint8_t>(in.Number());
      field.optional = in.Number() != 0;
      if (!IsUtf8(field.name)) in.Fail();
    }
  }
  return definitions;
}

}  // namespace

void EventBuilder::Add(std::string_view tag, const Sample& sample) {
  ++size_;
  const std::size_t shared = std::ranges::mismatch(tag, last_tag_).in1 - tag.begin();
  PutNumber(shared, names_);
  PutText(tag.substr(shared), names_);
  last_tag_ = tag;
  PutNumber(std::uint64_t{sample.status} << kHeadFlags | (sample.source_us ? kHasSourceTime : 0) |
                (sample.server_us ? kHasServerTime : 0),
            heads_);
  PutNumber(sample.variant.size(), heads_);
  if (const auto time_us = sample.time_us())
    PutSigned(*time_us - std::exchange(last_us_, *time_us), times_);
  if (sample.source_us && sample.server_us)
    PutSigned(*sample.server_us - *sample.source_us, times_);
  variants_ += sample.variant;
  if (!MayNeedDefinitions(sample.variant)) return;
  needs_definitions_ = true;
  // A value that cannot be read is stored all the same, and becomes a dead letter.
  values_.Decode(sample.variant).IgnoreError();
}

std::string EventBuilder::Finish(std::string event) const {
  PutNumber(kEventLayout, event);
  PutNumber(historical_ ? 1 : 0, event);
  static const auto* const none = new Definitions;
  PutDefinitions(needs_definitions_ ? definitions_ : *none, values_.wanted(), event);
  PutNumber(size_, event);
  for (const std::string* column : {&names_, &heads_, &times_, &variants_}) PutText(*column, event);
  return event;
}

Status EventDecoder::Open(std::string_view payload, std::int64_t /*received_at_us*/) {
  formats::Empty(stored_);
  names_.clear();
  ByteReader in(payload);
  if (in.Number() != kEventLayout) return Invalid("a newer version of Forebay stored this event");
  historical_ = in.Number() != 0;
  definitions_ = TakeDefinitions(in);
  values_.emplace(definitions_);
  if (ReadColumns(in)) return Ok();
  stored_.clear();
  return Invalid("the stored event is malformed");
}

bool EventDecoder::ReadColumns(ByteReader& in) {
  const std::size_t count = in.Count();
  ByteReader names(in.Text());
  ByteReader heads(in.Text());
  ByteReader times(in.Text());
  ByteReader variants(in.Text());
  // No time is further from 1970 than this, so sums of two cannot overflow.
  const auto step_from = [&times](std::int64_t from_us) {
    constexpr std::int64_t kFurthest = std::int64_t{1} << 58;
    const std::int64_t to_us = from_us + std::clamp(times.Signed(), -4 * kFurthest, 4 * kFurthest);
    if (std::abs(to_us) > kFurthest) times.Fail();
    return times.ok() ? to_us : 0;
  };
  std::string name;
  std::int64_t time_us = 0;
  while (stored_.size() < count && heads.ok() && names_.size() < kMostNameBytes) {
    name.resize(std::min<std::uint64_t>(names.Number(), name.size()));
    name += names.Text();
    if (!IsUtf8(name)) return false;
    const std::uint64_t head = heads.Number();
    Stored& value = stored_.emplace_back(
        Stored{names_.size(), name.size(), static_cast<StatusCode>(head >> kHeadFlags)});
    names_ += name;
    value.variant = variants.Bytes(heads.Number());
    if ((head & (kHasSourceTime | kHasServerTime)) != 0) time_us = step_from(time_us);
    if ((head & kHasSourceTime) != 0) value.source_us = time_us;
    if ((head & kHasServerTime) != 0)
      value.server_us = value.source_us ? step_from(time_us) : time_us;
  }
  return stored_.size() == count && in.ok() && names.ok() && heads.ok() && times.ok() &&
         variants.ok();
}

Result<tags::Reading> EventDecoder::Get(std::size_t index) {
  const Stored& stored = stored_.at(index);
  tags::Reading reading{.tag = std::string_view(names_).substr(stored.name_at, stored.name_size),
                        .measured_at_us = stored.source_us ? stored.source_us : stored.server_us,
                        .is_historical = historical_,
                        .server_time_us = stored.server_us};
  status_ = StatusName(stored.status);
  if (IsBad(stored.status)) {
    // Some servers send their last value with it, which the specification says to ignore.
    reading.quality = tags::Quality::kBad;
  } else {
    FOREBAY_CHECK(values_.has_value());
    ASSIGN_OR_RETURN(const ValueReader::Read read, values_->Decode(stored.variant));
    reading.value = read.value;
    if (read.not_text) status_ += ", but not UTF-8";
    if (read.not_text || IsUncertain(stored.status)) reading.quality = tags::Quality::kUncertain;
  }
  reading.status = status_;
  return reading;
}

}  // namespace forebay::opcua
