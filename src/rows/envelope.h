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
#include "storage/log/block.h"

namespace forebay::rows {

// NULL, UTF-8 text, or a number; times are microseconds since 1970.
using Scalar = std::variant<std::monostate, std::string_view, std::int64_t>;

inline Scalar TextOrNull(std::string_view text) {
  return !text.empty() && IsUtf8(text) ? Scalar(text) : Scalar();
}

struct Body {
  std::string_view bytes;
  bool structured = false;  // `bytes` is the JSON form of something that was not bytes
  bool may_be_base64 =
      false;  // producers often encode it so, and the config does not say that they do
};

// Failures quote nothing of the event.
class Envelope {
 public:
  virtual ~Envelope() = default;

  // `event` must outlive the calls that follow.
  virtual Status Open(std::string_view event) = 0;
  virtual std::optional<Body> body() const = 0;
  // The facts that are inside the event; NULL for any other. Text lasts until the next call.
  virtual Result<Scalar> Get(const config::EnvelopeColumn& column) = 0;
  // For the kind's own format: the records of the decoded `body`, as JSON. It lasts until the next
  // call.
  virtual Result<std::string_view> RecordsOf(std::string_view /*body*/) {
    return Invalid("it came from a kind of source that has no such format");
  }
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
