#include "rows/body_decoder.h"

#include "base/charset.h"
#include "base/text.h"
#include "base/unzip.h"

namespace forebay::rows {
namespace {

std::string CharsetOf(Envelope& envelope) {
  static const config::EnvelopeColumn kContentType{.fact = config::Fact::kContentType};
  const Scalar type = envelope.Get(kContentType).value_or(Scalar());
  const auto* text = std::get_if<std::string_view>(&type);
  return text == nullptr ? "" : DeclaredCharset(*text);
}

}  // namespace

Result<std::string_view> BodyDecoder::Decode(const config::Splitting& keys, const Body& body,
                                             Envelope& envelope) {
  std::string_view bytes = body.bytes;
  if (body.structured || bytes.empty()) return bytes;
  if (keys.compression != Compression::kNone) {
    std::string().swap(unzipped_);
    Result<std::string> unzipped = Unzip(keys.compression, bytes, kMaxUnzippedBytes);
    if (unzipped.status().code() == Code::kOutOfRange)
      return Fail(Code::kInvalidArgument, "the body unzips to more than {}",
                  FormatBytes(kMaxUnzippedBytes));
    if (!unzipped.ok())
      return Invalid("the body is cut short, or is not zipped as body_compression says");
    bytes = unzipped_ = *std::move(unzipped);
  }
  if (keys.charset.empty()) return bytes;
  const bool declared = keys.charset == config::Splitting::kDeclaredCharset;
  const std::string charset = declared ? CharsetOf(envelope) : keys.charset;
  if (charset.empty()) return bytes;
  const Status converted = ToUtf8(bytes, charset, converted_);
  if (converted.code() == Code::kNotFound)
    return Invalid(
        "the content type declares a charset that is not known; set charset to the right one");
  if (!converted.ok())
    return Fail(Code::kInvalidArgument, "the body is not valid in the {} charset",
                declared ? "declared" : "configured");
  return converted_.view();
}

Result<std::string_view> TextOf(std::string_view body) {
  if (body.starts_with("\x1F\x8B"))
    return Invalid(R"(the body is gzip; set body_compression = "gzip")");
  if (body.starts_with("\x28\xB5\x2F\xFD"))
    return Invalid(R"(the body is zstd; set body_compression = "zstd")");
  body = WithoutBom(body);
  body = body.substr(0, body.find_last_not_of('\0') + 1);
  if (StartsAsUtf16(body) || (body.size() > 1 && (body[0] == '\0' || body[1] == '\0')))
    return Invalid(
        R"(the body is UTF-16 or UTF-32, not UTF-8; set charset, as in charset = "utf-16le")");
  if (Trim(body).empty()) return Invalid("the body is empty");
  return body;
}

Status NotUtf8() {
  return Invalid("the body is not UTF-8; set charset, or body_compression if it is zipped");
}

}  // namespace forebay::rows
