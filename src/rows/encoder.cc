#include "rows/encoder.h"

#include "amqp/message.h"
#include "base/text.h"
#include "rows/envelope.h"
#include "rows/record_writer.h"

namespace forebay::rows {
namespace {

using config::Fact;

class Encoder final : public relay::RowEncoder {
 public:
  explicit Encoder(config::RowShape shape) : shape_(std::move(shape)) {
    for (const config::EnvelopeColumn& column : shape_.envelope) {
      slots_.emplace_back(column.column, static_cast<int>(slots_.size()) + 1);
    }
  }

  Result<std::string> Prepare() override { return std::string(); }
  bool Outdated() override { return false; }

  Status Encode(const storage::Origin& origin, const storage::Event& event,
                std::int64_t received_at_us, Buffer& out) override {
    RETURN_IF_ERROR(envelope_->Open(event.bytes));
    const std::optional<Body> body = envelope_->body();
    const bool text = body && IsUtf8(body->bytes);
    writer_->BeginRecord(out);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const Slot& slot = slots_[i];
      switch (const Fact fact = shape_.envelope[i].fact) {
        case Fact::kNamespace:
        case Fact::kEntity:
        case Fact::kConsumerGroup:
          writer_->Text(slot, origin.scope.at(static_cast<std::size_t>(fact)));
          break;
        case Fact::kPartition:
          writer_->Text(slot, origin.partition);
          break;
        case Fact::kSequence:
          writer_->Integer(slot, event.sequence);
          break;
        case Fact::kIngestedAt:
          writer_->Integer(slot, received_at_us);
          break;
        case Fact::kBody:
          if (body) writer_->Text(slot, text ? body->bytes : std::string_view(Base64(body->bytes)));
          break;
        case Fact::kBodyEncoding:
          if (body) writer_->Text(slot, body->structured ? "json" : (text ? "utf8" : "base64"));
          break;
        default:
          RETURN_IF_ERROR(Within(slot.name, Write(slot, shape_.envelope[i])));
      }
    }
    writer_->EndRecord();
    return Ok();
  }

  std::string Label(const storage::Origin& /*origin*/, const storage::Event& event) override {
    const auto offset = amqp::FindAnnotation(event.bytes, amqp::kOffset);
    return offset && offset->type == amqp::Type::kString ? std::string(offset->bytes) : "";
  }

 private:
  Status Write(const Slot& slot, const config::EnvelopeColumn& column) {
    ASSIGN_OR_RETURN(const Scalar value, envelope_->Get(column));
    if (const auto* text = std::get_if<std::string_view>(&value)) writer_->Text(slot, *text);
    if (const auto* number = std::get_if<std::int64_t>(&value)) writer_->Integer(slot, *number);
    return Ok();
  }

  const config::RowShape shape_;
  std::vector<Slot> slots_;
  const std::unique_ptr<Envelope> envelope_ = MakeAmqpEnvelope();
  const std::unique_ptr<RecordWriter> writer_ = MakeJsonWriter();
};

}  // namespace

std::unique_ptr<relay::RowEncoder> MakeEncoder(const config::RowShape& shape) {
  return std::make_unique<Encoder>(shape);
}

}  // namespace forebay::rows
