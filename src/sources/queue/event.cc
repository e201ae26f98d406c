#include "sources/queue/event.h"

#include "base/text.h"
#include "sources/queue/event_generated.h"
#include "sources/stored_table.h"

namespace forebay::queue {
namespace {

using rows::Body;
using rows::Scalar;
using rows::TextOrNull;

class QueueEnvelope final : public rows::Envelope {
 public:
  explicit QueueEnvelope(config::MessageEncoding encoding) : encoding_(encoding) {}

  Status Open(std::string_view event) override {
    ASSIGN_OR_RETURN(message_, Decode(event, scratch_));
    if (encoding_ == config::MessageEncoding::kNone) return Ok();
    std::optional<std::string> bytes = FromBase64(message_.text);
    if (!bytes) {
      return Fail(Code::kInvalidArgument, "the message is not base64; check message_encoding");
    }
    message_.text = decoded_ = *std::move(bytes);
    return Ok();
  }

  std::optional<Body> body() const override {
    return Body{.bytes = message_.text, .encoding_key = "message_encoding"};
  }

  Result<Scalar> Get(const config::EnvelopeColumn& column) override {
    const auto time = [](std::int64_t micros) { return micros == 0 ? Scalar() : Scalar(micros); };
    const std::string_view key = column.key;
    if (!column.group.empty()) return Scalar();
    if (key == "message_id") return TextOrNull(message_.id);
    if (key == rows::kEnqueuedTime) return time(message_.inserted_at_us);
    if (key == "expiration_time") return time(message_.expires_at_us);
    return key == "dequeue_count" ? Scalar(message_.dequeue_count) : Scalar();
  }

 private:
  const config::MessageEncoding encoding_;
  QueueEvent message_;
  Buffer scratch_;
  std::string decoded_;
};

}  // namespace

std::string Encode(const QueueEvent& event) {
  flatbuffers::FlatBufferBuilder builder(event.text.size() + sources::kTableFramingBytes);
  const auto text = storage::CreateBytes(builder, event.text);
  const auto id = builder.CreateString(event.id.data(), event.id.size());
  builder.Finish(disk::CreateQueueMessage(builder, id, event.inserted_at_us, event.expires_at_us,
                                          event.dequeue_count, text));
  return std::string(storage::BytesOf(builder));
}

Result<QueueEvent> Decode(std::string_view stored, Buffer& scratch) {
  ASSIGN_OR_RETURN(const auto* message, sources::OpenStoredTable<disk::QueueMessage>(
                                            stored, alignof(std::int64_t), scratch));
  return QueueEvent{sources::TextOf(message->id()), message->inserted_at_us(),
                    message->expires_at_us(), message->dequeue_count(),
                    storage::View(message->text())};
}

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& shape) {
  return std::make_unique<QueueEnvelope>(shape.message_encoding);
}

}  // namespace forebay::queue
