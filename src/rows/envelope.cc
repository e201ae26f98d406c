// The envelopes of queue messages and HTTP events.
#include "rows/envelope.h"

#include "base/text.h"
#include "relay/intake/stored_event.h"

namespace forebay::rows {
namespace {

using config::Fact;

Scalar TextOrNull(std::string_view text) {
  return !text.empty() && IsUtf8(text) ? Scalar(text) : Scalar();
}

class QueueEnvelope final : public Envelope {
 public:
  explicit QueueEnvelope(config::MessageEncoding encoding) : encoding_(encoding) {}

  Status Open(std::string_view event) override {
    ASSIGN_OR_RETURN(message_, relay::DecodeQueueEvent(event, scratch_));
    if (encoding_ == config::MessageEncoding::kNone) return Ok();
    std::optional<std::string> bytes = FromBase64(message_.text);
    if (!bytes) {
      return Fail(Code::kInvalidArgument, "the message is not base64; check message_encoding");
    }
    message_.text = decoded_ = *std::move(bytes);
    return Ok();
  }

  std::optional<Body> body() const override { return Body{message_.text}; }

  Result<Scalar> Get(const config::EnvelopeColumn& column) override {
    const auto time = [](std::int64_t micros) { return micros == 0 ? Scalar() : Scalar(micros); };
    switch (column.fact) {
      case Fact::kMessageId:
        return TextOrNull(message_.id);
      case Fact::kEnqueuedTime:
        return time(message_.inserted_at_us);
      case Fact::kExpirationTime:
        return time(message_.expires_at_us);
      case Fact::kDequeueCount:
        return Scalar(message_.dequeue_count);
      default:
        return Scalar();
    }
  }

 private:
  const config::MessageEncoding encoding_;
  relay::QueueEvent message_;
  Buffer scratch_;
  std::string decoded_;
};

class HttpEnvelope final : public Envelope {
 public:
  Status Open(std::string_view event) override {
    ASSIGN_OR_RETURN(event_, relay::DecodeHttpEvent(event, scratch_));
    return Ok();
  }

  std::optional<Body> body() const override { return Body{event_.body}; }

  Result<Scalar> Get(const config::EnvelopeColumn& column) override {
    if (column.fact == Fact::kRunId) return TextOrNull(event_.run_id);
    return column.fact == Fact::kContentType ? TextOrNull(event_.content_type) : Scalar();
  }

 private:
  relay::HttpEvent event_;
  Buffer scratch_;
};

}  // namespace

Result<std::unique_ptr<Envelope>> MakeEnvelope(const std::string& kind,
                                               config::MessageEncoding encoding) {
  if (kind == config::kEventHubsKind) return MakeAmqpEnvelope();
  if (kind == config::kQueueKind) return std::make_unique<QueueEnvelope>(encoding);
  if (kind == config::kHttpKind) return std::make_unique<HttpEnvelope>();
  return Fail(Code::kUnimplemented, "a newer version of Forebay stored this kind of event");
}

}  // namespace forebay::rows
