#include "rows/route/facts.h"

#include "base/text.h"

namespace forebay::rows {

bool Facts::BodyIsText() {
  if (!body_is_text_) body_is_text_ = IsUtf8(body_->bytes);
  return *body_is_text_;
}

Result<Scalar> Facts::Get(const config::EnvelopeColumn& column) {
  using config::Fact;
  switch (column.fact) {
    case Fact::kScope: {
      const auto index = static_cast<std::size_t>(column.key.front() - '0');
      return index < origin_.scope.size() ? Scalar(origin_.scope[index]) : Scalar();
    }
    case Fact::kPartition:
      return Scalar(origin_.partition);
    case Fact::kSequence:
      return Scalar(event_.sequence);
    case Fact::kIngestedAt:
      return Scalar(event_.received_at_us);
    case Fact::kRecordIndex:
      return Scalar(record_);
    case Fact::kConstant:
    case Fact::kGatewayName:
      return Scalar(column.key);
    case Fact::kBody:
      if (!body_) return Scalar();
      if (BodyIsText()) return Scalar(body_->bytes);
      return Scalar(base64_ = Base64(body_->bytes));
    case Fact::kBodyEncoding:
      if (!body_) return Scalar();
      if (body_->structured) return Scalar("json");
      return Scalar(BodyIsText() ? "utf8" : "base64");
    case Fact::kOfKind:
      break;
  }
  return envelope_.Get(column);
}

}  // namespace forebay::rows
