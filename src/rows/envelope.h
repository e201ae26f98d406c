// Reads a stored event: its body, and the facts around it. Each kind of source has its own.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/text.h"
#include "config/row_shape.h"
#include "formats/reader.h"
#include "storage/log/block.h"

namespace forebay::rows {

// NULL, UTF-8 text, or a number; times are microseconds since 1970.
using Scalar = std::variant<std::monostate, std::string_view, std::int64_t>;

inline Scalar TextOrNull(std::string_view text) {
  return !text.empty() && IsUtf8(text) ? Scalar(text) : Scalar();
}

struct Body {
  std::string_view bytes;
  bool structured = false;        // `bytes` is the JSON form of something that was not bytes
  std::string_view encoding_key;  // a key of its kind that says how bodies are encoded, if any
  bool packed = false;            // `bytes` holds records, in a layout that only its kind knows
  bool unzipped = false;          // its source has unzipped it, so body_compression does not apply
  std::string_view charset;       // what a byte order mark said, which overrules the config
};

// The keys of two columns that rows heed, if the kind has them. The first may declare the body's
// charset. The second says when a service, whose clock is right, had the event before the relay
// did.
constexpr std::string_view kContentType = "content_type";
constexpr std::string_view kEnqueuedTime = "enqueued_time";

// Failures quote nothing of the event.
class Envelope {
 public:
  virtual ~Envelope() = default;

  // `event` must outlive the calls that follow.
  virtual Status Open(std::string_view event) = 0;
  // When the relay received the event that is opened next. A packed body may count its times from
  // that.
  virtual void SetReceivedTime(std::int64_t /*unix_us*/) {}
  virtual std::optional<Body> body() const = 0;
  // A packed body as JSON, for people and for other formats. It lasts until the next Open.
  virtual std::optional<Body> Unpack() { return body(); }
  // For a column whose fact is kOfKind. NULL if this kind has no such thing. Text lasts until the
  // next call.
  virtual Result<Scalar> Get(const config::EnvelopeColumn& column) = 0;
  virtual formats::Hints hints() const { return {}; }
  // The source's own name for the position of `event`, if it has one. It needs no Open.
  virtual std::string Label(std::string_view /*event*/) const { return ""; }
};

using MakeEnvelope = std::unique_ptr<Envelope> (*)(const config::RowShape& shape);

// How to read the stored events of each kind of source, by the kind's name. A backlog may be of
// another kind than its source is now.
struct EventFormat {
  MakeEnvelope envelope = nullptr;
  std::vector<config::EnvelopeColumn> raw_columns;
};
using EventFormats = std::map<std::string, EventFormat>;

}  // namespace forebay::rows
