#include "rows/route/body_decoder.h"

#include "base/charset.h"
#include "base/text.h"
#include "base/unzip.h"

namespace forebay::rows {
namespace {

std::string CharsetOf(Envelope& envelope) {
  static const config::EnvelopeColumn kColumn = config::ColumnOfKind(std::string(kContentType));
  const Scalar type = envelope.Get(kColumn).value_or(Scalar());
  const auto* text = std::get_if<std::string_view>(&type);
  return text == nullptr ? "" : DeclaredCharset(*text);
}

}  // namespace

Result<std::string_view> BodyDecoder::Decode(const config::Splitting& keys, const Body& body,
                                             Envelope& envelope) {
  std::string_view bytes = body.bytes;
  if (body.structured || bytes.empty()) return bytes;
  if (keys.compression != Compression::kNone && !body.unzipped) {
    std::string().swap(unzipped_);
    Result<std::string> unzipped = Unzip(keys.compression, bytes, kMaxUnzippedBytes);
    if (unzipped.status().code() == Code::kOutOfRange)
      return Fail(Code::kInvalidArgument, "the body unzips to more than {}",
                  FormatBytes(kMaxUnzippedBytes));
    if (!unzipped.ok())
      return Invalid("the body is cut short, or is not zipped as body_compression says");
    bytes = unzipped_ = *std::move(unzipped);
  }
  const bool marked = !body.charset.empty();
  const bool declared = marked || keys.charset == config::Splitting::kDeclaredCharset;
  std::string charset = marked ? std::string(body.charset) : keys.charset;
  if (declared && !marked) charset = CharsetOf(envelope);
  if (charset.empty() || charset == "utf-8") return bytes;
  const Status converted = ToUtf8(bytes, charset, converted_);
  if (converted.code() == Code::kNotFound)
    return Invalid(
        "the content type declares a charset that is not known; set charset to the right one");
  if (!converted.ok())
    return Fail(Code::kInvalidArgument, "the body is not valid in the {} charset",
                declared ? "declared" : "configured");
  return converted_.view();
}

Result<std::string_view> BodyDecoder::DecodeHead(const config::Splitting& keys,
                                                 std::string_view head, Envelope& envelope) {
  Body body = envelope.body().value_or(Body{});
  body.bytes = head;
  return Decode(keys, body, envelope);
}

}  // namespace forebay::rows
