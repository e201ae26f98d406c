#include "sources/http/event.h"

#include <algorithm>

#include "base/text.h"
#include "sources/http/event_generated.h"
#include "sources/stored_table.h"

namespace forebay::http {
namespace {

using rows::Body;
using rows::Scalar;
using rows::TextOrNull;

class HttpEnvelope final : public rows::Envelope {
 public:
  Status Open(std::string_view event) override {
    ASSIGN_OR_RETURN(event_, Decode(event, scratch_));
    return Ok();
  }

  std::optional<Body> body() const override { return Body{event_.body}; }

  Result<Scalar> Get(const config::EnvelopeColumn& column) override {
    const std::string_view key = column.key;
    if (!column.group.empty()) return Scalar();
    if (key == "run_id") return TextOrNull(event_.run_id);
    if (key == rows::kContentType) return TextOrNull(event_.content_type);
    const auto detail = std::ranges::find(event_.details, key, &sources::Pairs::value_type::first);
    return detail == event_.details.end() ? Scalar() : TextOrNull(detail->second);
  }

 private:
  HttpEvent event_;
  Buffer scratch_;
};

}  // namespace

std::string Encode(const HttpEvent& event) {
  flatbuffers::FlatBufferBuilder builder(event.body.size() + sources::kTableFramingBytes);
  const auto body = storage::CreateBytes(builder, event.body);
  const auto type = builder.CreateString(std::string(event.content_type));
  const auto run_id = builder.CreateString(event.run_id.data(), event.run_id.size());
  const auto details = sources::StorePairs(builder, event.details);
  builder.Finish(disk::CreateHttpEvent(builder, run_id, type, body, details));
  return std::string(storage::BytesOf(builder));
}

Result<HttpEvent> Decode(std::string_view stored, Buffer& scratch) {
  ASSIGN_OR_RETURN(const auto* event, sources::OpenStoredTable<disk::HttpEvent>(
                                          stored, alignof(flatbuffers::uoffset_t), scratch));
  return HttpEvent{sources::TextOf(event->run_id()), sources::TextOf(event->content_type()),
                   storage::View(event->body()), sources::LoadPairs(event->details())};
}

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& /*shape*/) {
  return std::make_unique<HttpEnvelope>();
}

}  // namespace forebay::http
