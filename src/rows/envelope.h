// Reads a stored event: its body, and the facts around it. Each kind of source has its own.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "config/row_shape.h"
#include "storage/log/block.h"

namespace forebay::rows {

// NULL, UTF-8 text, or a number; times are microseconds since 1970.
using Scalar = std::variant<std::monostate, std::string_view, std::int64_t>;

struct Body {
  std::string_view bytes;
  bool structured = false;  // `bytes` is the JSON form of something that was not bytes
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
};

// `encoding` is that of a queue's messages.
Result<std::unique_ptr<Envelope>> MakeEnvelope(const std::string& kind,
                                               config::MessageEncoding encoding);
std::unique_ptr<Envelope> MakeAmqpEnvelope();

}  // namespace forebay::rows
