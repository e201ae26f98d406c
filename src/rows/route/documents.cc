#include "rows/route/documents.h"

namespace forebay::rows {

std::size_t Documents::Decode(Envelope& envelope) {
  // Two bytes of JSON can be a record, which takes a value and a place in a list.
  constexpr std::size_t kMostExpansion = 32;
  failure_ = Ok();
  body_ = envelope.body();
  if (body_ && body_->packed && (keys_.format == nullptr || !keys_.format->is_kinds_own))
    body_ = envelope.Unpack();
  if (!body_) return 0;
  if (keys_.compression != Compression::kNone || !keys_.charset.empty() ||
      !body_->charset.empty()) {
    const Result<std::string_view> decoded = decoder_.Decode(keys_, *body_, envelope);
    failure_ = decoded.status();
    if (!decoded.ok()) return 0;
    body_->bytes = *decoded;
  }
  return keys_.format == nullptr ? 0 : kMostExpansion * body_->bytes.size();
}

Result<formats::Hints> Documents::HintsOf(Envelope& envelope) {
  formats::Hints hints = envelope.hints();
  // A document shows for itself whether it is whole. "tank-1,12" may have been "tank-1,12.5".
  if (hints.unfinished && !keys_.format->has_nested_records)
    return Invalid("a file ended in the middle of this line, so a value may be cut short");
  if (hints.head) {
    ASSIGN_OR_RETURN(hints.head, head_decoder_.DecodeHead(keys_, *hints.head, envelope));
  }
  return hints;
}

void Documents::Read(Envelope& envelope) {
  constexpr std::size_t kMostKeptAfterFailure = 1 << 20;
  if (!failure_.ok() || keys_.format == nullptr) return;
  if (!reader_) reader_ = keys_.format->make_reader(keys_.options, field_names_);
  const Body body = body_.value_or(Body{});
  last_document_.reset();
  const Result<formats::Hints> hints = HintsOf(envelope);
  failure_ = hints.ok() ? reader_->Read(body.bytes, *hints) : hints.status();
  json_.Clear(reader_->values());
  if (failure_.ok()) return;
  if (reader_->bytes() > kMostKeptAfterFailure) reader_.reset();
  if (failure_.code() != Code::kDataLoss) return;
  failure_ = Fail(Code::kInvalidArgument, "{}; check format, charset{}{} and body_compression",
                  Message(failure_), body.encoding_key.empty() ? "" : ", ", body.encoding_key);
}

Result<const Value*> Documents::Get(std::size_t document) {
  if (!keys_.format->one_at_a_time) return reader_->Get(document);
  if (std::exchange(last_document_, document) != document) {
    json_.Clear();
    last_value_ = reader_->Get(document);
  }
  return last_value_;
}

std::size_t Documents::bytes() const {
  return decoder_.bytes() + head_decoder_.bytes() + json_.bytes() +
         (reader_ ? reader_->bytes() : 0);
}

}  // namespace forebay::rows
