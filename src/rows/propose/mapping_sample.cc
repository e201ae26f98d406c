#include "rows/propose/mapping_sample.h"

#include <algorithm>

#include "base/text.h"
#include "formats/reader.h"
#include "rows/route/body_decoder.h"

namespace forebay::rows {
namespace {

constexpr std::size_t kEnoughBytes = 4 << 20;

class BareBody final : public Envelope {
 public:
  explicit BareBody(std::string_view bytes) : bytes_(bytes) {}
  Status Open(std::string_view /*event*/) override { return Ok(); }
  std::optional<Body> body() const override { return Body{bytes_}; }
  Result<Scalar> Get(const config::EnvelopeColumn& /*column*/) override { return Scalar(); }

 private:
  std::string_view bytes_;
};

}  // namespace

bool MappingSample::full() const { return bytes_ >= kEnoughBytes; }

void MappingSample::AddBody(std::string_view body) {
  BareBody envelope(body);
  Add(envelope);
}

void MappingSample::AddEvent(const EventFormats& formats, const std::string& kind,
                             std::string_view event) {
  if (full() || !formats.contains(kind)) return;
  const std::unique_ptr<Envelope> envelope = formats.at(kind).envelope(shape_);
  const Status opened = envelope->Open(event);
  first_failure_.Update(opened);
  if (opened.ok()) Add(*envelope);
}

void MappingSample::Add(Envelope& envelope) {
  BodyDecoder decoder;
  Result<std::string_view> text =
      decoder.Decode(shape_.splitting, envelope.body().value_or(Body{}), envelope);
  if (text.ok()) text = formats::TrimmedText(*text);
  if (text.ok() && !IsUtf8(*text)) text = formats::NotUtf8();
  first_failure_.Update(text.status());
  if (text.ok()) bytes_ += texts_.emplace_back(*text).size();
}

Result<std::string> MappingSample::Propose(
    const std::vector<const config::Format*>& formats) const {
  if (texts_.empty()) {
    RETURN_IF_ERROR(first_failure_);
    return Fail(Code::kNotFound,
                "the log has no event of this source; name a file, as in --sample events.json");
  }
  std::vector<const config::Format*> in_order = formats;
  if (shape_.typed()) in_order.insert(in_order.begin(), shape_.splitting.format);
  for (const config::Format* format : in_order) {
    if (format->propose == nullptr) continue;
    ASSIGN_OR_RETURN(std::optional<std::string> proposal, format->propose(shape_, texts_));
    if (proposal) return *std::move(proposal);
  }
  return Invalid("the sample is of no format that Forebay knows");
}

}  // namespace forebay::rows
