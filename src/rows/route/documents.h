// An event's body, decoded and read in one format.
#pragma once

#include <memory>
#include <optional>

#include "formats/nested_json.h"
#include "formats/reader.h"
#include "rows/route/body_decoder.h"
#include "rows/value.h"

namespace forebay::rows {

// Failures quote nothing of the event. All that it returns lasts until the next Decode.
class Documents {
 public:
  // `keys` must outlive it; their `records` does not matter. So must `field_names`.
  Documents(const config::Splitting& keys, const config::FieldNames& field_names)
      : keys_(keys), field_names_(field_names) {}

  // Takes the body of the envelope's open event. Returns about the most memory that Read can need.
  std::size_t Decode(Envelope& envelope);
  void Read(Envelope& envelope);

  // Why the body as a whole cannot be read.
  const Status& failure() const { return failure_; }
  const std::optional<Body>& body() const { return body_; }
  // Null for a raw body, and may be after a failure.
  const formats::Reader* reader() const { return reader_.get(); }
  const config::Format* format() const { return keys_.format; }
  // Under a format that is one_at_a_time, the value lasts only until another is asked for.
  Result<const Value*> Get(std::size_t document);
  formats::NestedJson& json() { return json_; }

  std::size_t bytes() const;

 private:
  Result<formats::Hints> HintsOf(Envelope& envelope);

  const config::Splitting& keys_;
  const config::FieldNames& field_names_;
  BodyDecoder decoder_;
  BodyDecoder head_decoder_;
  std::unique_ptr<formats::Reader> reader_;
  formats::NestedJson json_;

  std::optional<Body> body_;
  Status failure_;
  std::optional<std::size_t> last_document_;
  Result<const Value*> last_value_;
};

}  // namespace forebay::rows
