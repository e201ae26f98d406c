#include "rows/row_maker.h"

#include "base/text.h"

namespace forebay::rows {
namespace {

using config::Fact;

// What the facts outside the envelope are made from.
struct Setting {
  const storage::Origin& origin;
  storage::Sequence sequence;
  std::int64_t received_at_us;
  std::optional<Body> body;
  std::optional<bool> body_is_text;
  std::string base64;

  bool BodyIsText() {
    if (!body_is_text) body_is_text = IsUtf8(body->bytes);
    return *body_is_text;
  }
};

Result<Scalar> FactOf(const config::EnvelopeColumn& column, Setting& setting, Envelope& envelope) {
  switch (column.fact) {
    case Fact::kNamespace:
    case Fact::kEntity:
    case Fact::kConsumerGroup: {
      const auto index = static_cast<std::size_t>(column.fact);
      return index < setting.origin.scope.size() ? Scalar(setting.origin.scope[index]) : Scalar();
    }
    case Fact::kPartition:
      return Scalar(setting.origin.partition);
    case Fact::kSequence:
      return Scalar(setting.sequence);
    case Fact::kIngestedAt:
      return Scalar(setting.received_at_us);
    case Fact::kBody:
      if (!setting.body) return Scalar();
      if (setting.BodyIsText()) return Scalar(setting.body->bytes);
      return Scalar(setting.base64 = Base64(setting.body->bytes));
    case Fact::kBodyEncoding:
      if (!setting.body) return Scalar();
      if (setting.body->structured) return Scalar("json");
      return Scalar(setting.BodyIsText() ? "utf8" : "base64");
    default:
      return envelope.Get(column);
  }
}

std::unique_ptr<TableCheck> CheckIfNeeded(const Slot& row, const std::vector<config::Column>* table,
                                          RecordWriter& writer) {
  if (table == nullptr) return nullptr;
  auto check = std::make_unique<TableCheck>(row, *table, writer);
  return check->needed() ? std::move(check) : nullptr;
}

}  // namespace

RowMaker::RowMaker(const EventFormats& formats, config::RowShape shape, Layout layout,
                   const std::vector<config::Column>* table)
    : formats_(formats),
      shape_(std::move(shape)),
      layout_(std::move(layout)),
      plain_writer_(shape_.record_type == config::RecordType::kJson ? MakeJsonWriter()
                                                                    : MakeProtobufWriter()),
      check_(CheckIfNeeded(layout_.row, table, *plain_writer_)),
      writer_(check_ ? check_.get() : plain_writer_.get()),
      converter_(shape_.times, *writer_, !shape_.rescue_column.empty()),
      text_(shape_.field_delimiter) {}

std::string RowMaker::Descriptor() const {
  return shape_.record_type == config::RecordType::kJson ? "" : DescribeProtobuf(layout_.row);
}

Result<Envelope*> RowMaker::EnvelopeOf(const std::string& kind) {
  std::unique_ptr<Envelope>& envelope = envelopes_[kind];
  if (!envelope && formats_.contains(kind)) envelope = formats_.at(kind).envelope(shape_);
  if (envelope) return envelope.get();
  return Fail(Code::kUnimplemented, "a newer version of Forebay stored this kind of event");
}

std::string RowMaker::Label(const storage::Origin& origin, const storage::Event& event) {
  const Result<Envelope*> envelope = EnvelopeOf(origin.kind);
  return envelope.ok() ? (*envelope)->Label(event.bytes) : "";
}

Status RowMaker::Make(const storage::Origin& origin, const storage::Event& event, Buffer& out) {
  ASSIGN_OR_RETURN(Envelope * envelope, EnvelopeOf(origin.kind));
  RETURN_IF_ERROR(envelope->Open(event.bytes));
  Setting setting{origin, event.sequence, event.received_at_us, envelope->body()};
  converter_.BeginRow();
  writer_->BeginRecord(out);
  if (shape_.format != config::Format::kRaw) RETURN_IF_ERROR(WriteBody(setting.body));

  const Slot* slot = layout_.row.children.data() + layout_.body_columns;
  for (const config::EnvelopeColumn& column : shape_.envelope) {
    // Refused before it is written, since its row would take several times its size in memory.
    if (column.fact == Fact::kBody && setting.body &&
        std::ssize(setting.body->bytes) > max_body_bytes_) {
      return Fail(Code::kOutOfRange, "its body is {}, more than the {} bytes that Zerobus takes",
                  FormatBytes(std::ssize(setting.body->bytes)), max_body_bytes_);
    }
    if (column.fact == Fact::kBody && slot->kind == Slot::Kind::kBinary && setting.body) {
      writer_->Bytes(*slot++, setting.body->bytes);
      continue;
    }
    const Result<Scalar> value = FactOf(column, setting, *envelope);
    if (!value.ok()) return Within("column " + slot->name, value.status());
    RETURN_IF_ERROR(WriteFact(*slot++, column, *value));
  }
  if (!shape_.rescue_column.empty() && drift().unknown > 0) {
    RETURN_IF_ERROR(converter_.Column(*slot, {Value::Kind::kField, converter_.FinishRescued()}));
  }
  writer_->EndRecord();
  return Ok();
}

Status RowMaker::WriteBody(std::optional<Body> body) {
  const std::string_view text = WithoutBom(body.value_or(Body{}).bytes);
  if (text.empty()) return Fail(Code::kInvalidArgument, "the body is empty");
  if (StartsAsUtf16(text)) {
    return Fail(Code::kInvalidArgument, "the body is UTF-16, not UTF-8");
  }
  if (shape_.format == config::Format::kText) {
    const auto fields = text_.Read(text, layout_.body_columns);
    if (!fields.ok()) return Within("the body", fields.status());
    for (std::size_t i = 0; i < fields->size(); ++i) {
      RETURN_IF_ERROR(converter_.Column(layout_.row.children[i], (*fields)[i]));
    }
    return Ok();
  }
  const Result<const Value*> object = json_.Read(text);
  if (!object.ok() && !IsUtf8(text)) return Fail(Code::kInvalidArgument, "the body is not UTF-8");
  if (!object.ok()) return Within("the body", object.status());
  if ((*object)->kind != Value::Kind::kObject) {
    return Fail(Code::kInvalidArgument, "the body is JSON, but not an object");
  }
  return converter_.Members(layout_.row, layout_.body_columns, **object);
}

Status RowMaker::WriteFact(const Slot& slot, const config::EnvelopeColumn& column,
                           const Scalar& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  const auto* number = std::get_if<std::int64_t>(&value);
  if (text == nullptr && number == nullptr) return converter_.Column(slot, {});
  if (slot.kind == column.column.type.kind) {
    text != nullptr ? writer_->Text(slot, *text) : writer_->Integer(slot, *number);
    return Ok();
  }
  // The table gives this column another type than the usual one.
  if (text != nullptr) return converter_.Column(slot, {Value::Kind::kField, *text});
  const bool time = column.column.type.kind == Slot::Kind::kTimestamp;
  return converter_.Column(
      slot, {Value::Kind::kField, time ? FormatMicros(*number) : std::to_string(*number)});
}

}  // namespace forebay::rows
